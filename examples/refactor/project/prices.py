def gross(cents):
    return round(cents * 1.19)


def net(cents):
    return round(cents / 1.19)
