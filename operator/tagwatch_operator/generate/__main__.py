"""`python -m tagwatch_operator.generate`, in a checkout's root, rewrites every generated file."""

from pathlib import Path

from tagwatch_operator.generate.files import generated

for path, text in generated().items():
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")
