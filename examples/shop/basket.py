VAT = 0.19


def total(prices):
    """What a basket costs with VAT. Prices go in and out as text, such as "12.50"."""
    net = sum(float(price) for price in prices)
    return f"{net * (1 + VAT):.2f}"
