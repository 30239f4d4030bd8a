from playfilo.cli.main import main

main()
