import json


def ask(servant, order, amount):
    print(order, amount, file=servant.stdin, flush=True)
    return json.loads(servant.stdout.readline())


def distinct(*batches):
    values = [value for batch in batches for value in batch]
    return len(values) == len(set(values)) > 0
