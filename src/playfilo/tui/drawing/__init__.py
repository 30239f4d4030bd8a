"""Turning what happens into lines on the terminal."""
