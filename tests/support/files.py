MADE_UP = "made-up-credential"


def put(path, text=MADE_UP):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def put_program(path, script):
    put(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path
