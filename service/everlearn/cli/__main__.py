from everlearn.cli import app

app(prog_name="everlearn")
