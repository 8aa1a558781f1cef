"""The exchange of a folder's entries, on a store that fails at every step in turn."""

import itertools
from contextlib import suppress

import pytest

from kmeans_spark.replacing import Swap, replace_file

OLD = {"a/1": b"old", "a/deep/2": b"old", "dropped": b"old", "mark": b"old", "mine": b"mine"}
NEW = {"a/1": b"new", "a/3": b"new", "b/4": b"new", "mark": b"new"}
REPLACED = NEW | {"mine": b"mine"}


class Fault(OSError):
    pass


class Store:
    """Files by path, as an object store has them. Each file's write or deletion is one step."""

    def __init__(self, files, fault=None, kill=False):
        self.files, self.fault, self.kill, self.steps = dict(files), fault, kill, 0
        self.failed = False

    def step(self):
        self.steps += 1
        if self.fault is not None and self.steps > self.fault:
            self.fault = self.fault if self.kill else None
            self.failed = True
            raise Fault

    def visible(self):
        return {path: content for path, content in self.files.items() if path[0] != "."}


class Key:
    def __init__(self, store, path=""):
        self.store, self.path, self.name = store, path, path.rpartition("/")[2]

    def __truediv__(self, name):
        return Key(self.store, f"{self.path}/{name}".lstrip("/"))

    def _paths(self):
        return sorted(path for path in self.store.files if f"{path}/".startswith(f"{self.path}/"))

    def exists(self):
        return bool(self._paths())

    def is_folder(self):
        return self.exists() and self.path not in self.store.files

    def children(self):
        names = {path[len(self.path) + 1 :].partition("/")[0] for path in self._paths()}
        return [self / name for name in sorted(names)]

    def read_bytes(self):
        return self.store.files[self.path]

    def write_bytes(self, content):
        for part in (content[:1], content):  # as on a disk, where a write can be cut short
            self.store.step()
            self.store.files[self.path] = part

    def rename(self, target):
        assert self.exists() and not target.exists()
        for path in self._paths():
            self.store.step()
            self.store.files[target.path + path[len(self.path) :]] = self.store.files[path]
        self.delete()

    def delete(self):
        for path in self._paths():
            self.store.step()
            del self.store.files[path]


def swap(store):
    return Swap(Key(store), Key(store, ".work"), "mark")


def faulty_runs(files, action, kill):
    """The store after each step has failed in turn, and whether the action raised."""
    for fault in itertools.count():
        store, raised = Store(files, fault, kill), True
        with suppress(Fault):
            action(store)
            raised = False
        if not store.failed:
            return
        yield Store(store.files), raised


def replacements(kill):
    staged = OLD | {f".stage/{path}": content for path, content in NEW.items()}
    return list(
        faulty_runs(
            staged, lambda store: swap(store).replace_from(Key(store, ".stage"), ["dropped"]), kill
        )
    )


def test_an_error_at_any_step_restores_the_old_entries_at_once():
    runs = replacements(kill=False)
    assert [store.visible() for store, _ in runs] == [OLD if r else REPLACED for _, r in runs]
    assert sum(raised for _, raised in runs) == 18  # 8 files copied and deleted, and the note


def test_after_a_kill_at_any_step_and_another_while_recovering_one_whole_set_remains():
    outcomes = []
    for killed, raised in replacements(kill=True):
        again = faulty_runs(killed.files, lambda store: swap(store).recover(), kill=True)
        ends = []
        for store in [*(store for store, _ in again), killed]:
            assert "mark" not in store.files or store.visible() in (OLD, REPLACED)
            swap(store).recover()
            assert not swap(store).interrupted()
            ends.append(store.visible())
        assert ends == [ends[0]] * len(ends) and (raised or ends[0] == REPLACED)
        outcomes.append(ends[0])
    olds = outcomes.count(OLD)
    assert olds == 17 and outcomes[olds:] == [REPLACED] * (len(outcomes) - olds)


def test_a_file_that_somebody_adds_after_a_kill_survives_the_recovery():
    stores = [store for store, _ in replacements(kill=True) if "b/4" in store.files]
    assert "mark" not in stores[0].files
    for store in stores:
        store.files["b/theirs"] = b"theirs"
        swap(store).recover()
        assert store.files.pop("b/theirs") == b"theirs"
        assert store.visible() in (OLD, REPLACED)


@pytest.mark.parametrize("kill", [False, True])
def test_a_single_file_is_never_seen_half_written(kill):
    def write(store):
        replace_file(Key(store), "file", b"new")

    runs = list(faulty_runs({"file": b"old"}, write, kill))
    assert len(runs) >= 8
    for store, _ in runs:
        assert store.files.get("file") in (b"old", b"new", None if kill else b"old")
        write(store)
        assert store.files == {"file": b"new"}
