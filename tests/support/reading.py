"""Runs the reading commands on constructed content, for the tests of the formats."""
from support.harness import flamewatch, flamewatch_json
from support.profiles import parse_collapsed


class Reader:
    def __init__(self, folder):
        self.folder = folder

    def save(self, content, name="profile.dat"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="surrogateescape") if isinstance(content, str) else content)
        return path

    def top(self, content, *args):
        return flamewatch_json("top", self.save(content), "--json", "--limit", 0, *args)

    def selfs(self, content, *args):
        return {item["name"]: item["self"] for item in self.top(content, *args)["functions"] if item["self"]}

    def kind(self, content, *args):
        result = self.top(content, *args)
        return result["event"], result["unit"], result["total"]

    def notes(self, content, *args):
        return " ".join(item["note"] for item in self.top(content, *args)["files"]["notes"])

    def stacks(self, content, *args):
        return parse_collapsed(flamewatch("convert", self.save(content), "--to", "collapsed", "--raw", *args).stdout)

    def info(self, content):
        return flamewatch_json("info", self.save(content), "--json")

    def refusal(self, content, *args, status=1):
        """The message, which must name the file and come with no result."""
        result = flamewatch("top", self.save(content), *args, status=status)
        assert "profile.dat: " in result.stderr and not result.stdout
        return result.stderr
