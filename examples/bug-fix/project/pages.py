def pages(items, size):
    return [items[number * size : (number + 1) * size] for number in range(len(items) // size)]
