WITH_TAX = 1.19


def gross(cents):
    return round(cents * WITH_TAX)


def net(cents):
    return round(cents / WITH_TAX)
