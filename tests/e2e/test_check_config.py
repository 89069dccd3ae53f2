"""flamewatch check-config on the three kinds of settings, as people save them."""
import pytest

from support.harness import ROOT, flamewatch

SETTINGS = {
    "agent": "[watch spool]\npath = /var/spool/订单\n[detect]\n",
    "collector": "[collector]\nlisten = 127.0.0.1:1\n[storage]\n",
    "tracker": "[collector]\nurl = http://127.0.0.1:1\n[tracker]\nusers = yarn, 185\n",
}


@pytest.mark.parametrize("kind", SETTINGS)
@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_kind_is_found_and_a_fault_has_its_line(tmp_path, kind, encoding, newline):
    path, text = tmp_path / "site.ini", "\n# Ours.\n" + SETTINGS[kind].replace("[", "[ ").title().replace("=", " = ")
    path.write_text(text, encoding, newline=newline)
    assert flamewatch("check-config", path).stdout == f"{path}: good {kind} settings\n"
    path.write_text(text + "colour = red\n", encoding, newline=newline)
    refusal = flamewatch("check-config", "--config", path, status=2).stderr
    assert f"{path}:{len(text.splitlines()) + 1}: unknown key 'colour'" in refusal


def test_the_shipped_files(tmp_path):
    result = flamewatch("check-config", *(ROOT / f"config/{kind}.conf" for kind in SETTINGS), status=2)
    assert "good agent" in result.stdout and "good collector" in result.stdout
    assert "users is required" in result.stderr


def test_the_rules_that_settings_name_are_read(tmp_path):
    (tmp_path / "rules.json").write_text("{")
    (tmp_path / "a.conf").write_text(SETTINGS["agent"] + f"[report]\nrules = {tmp_path}/rules.json\n")
    assert "rules.json" in flamewatch("check-config", tmp_path / "a.conf", status=2).stderr
