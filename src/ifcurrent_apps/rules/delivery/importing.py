"""Reading a repository's rule files into the rulebook. Doing it again adds only what is new."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import sqlalchemy as sa

import ifcurrent
from ifcurrent_apps.rules.audit.log import Edit
from ifcurrent_apps.rules.codes import require_applied
from ifcurrent_apps.rules.delivery import hand_edits
from ifcurrent_apps.rules.delivery.hand_edits import HandEdit
from ifcurrent_apps.rules.delivery.layout import Layout, Placement, block_key, read_layout
from ifcurrent_apps.rules.delivery.tables import placements
from ifcurrent_apps.rules.files import RuleFile, RuleFiles, Section
from ifcurrent_apps.rules.rulebook.rules import Rule, add_rule, require_room
from ifcurrent_apps.rules.rulebook.tables import rules
from ifcurrent_apps.rules.rulebook.versions import Origin, Wording, add_version, make_current
from ifcurrent_apps.rules.scope import WorkspaceTask
from ifcurrent_apps.rules.service import Service
from ifcurrent_apps.rules.workspaces.repositories import get_repository
from ifcurrent_apps.rules.workspaces.roles import MAINTAINER, require
from ifcurrent_apps.site.accounts import Person


@dataclass(frozen=True)
class Imported:
    files: int
    rules: int
    added: int
    edited: int
    skipped: Mapping[str, str]
    """Rule files that could not be read, each with the reason. Their rules stay as they were."""
    warnings: tuple[str, ...]

    @property
    def problems(self) -> tuple[str, ...]:
        return *self.skipped.values(), *self.warnings


@dataclass(frozen=True)
class ImportRules(WorkspaceTask[Layout, RuleFiles]):
    """Guarded, or files read just before somebody's sync would look edited by hand after it."""

    repository_id: int

    safe_to_show = ("workspace_id", "repository_id")

    def read(self, tx: sa.Connection) -> Layout:
        return read_layout(tx, self.workspace_id, self.repository_id)

    def compute(self, layout: Layout, attempt: ifcurrent.Attempt[RuleFiles]) -> RuleFiles:
        return layout.read_files()

    def apply(self, tx: sa.Connection, files: RuleFiles) -> Imported:
        return take_in(self.edit(tx), self.read(tx), files)


def import_rules(service: Service, actor: Person, repository_id: int) -> Imported:
    require(actor, MAINTAINER, "import rules")
    with service.engine.connect() as tx:
        get_repository(tx, actor, repository_id)
    decision = service.store.run(ImportRules(actor.tenant_id, actor.id, repository_id))
    require_applied(decision)
    imported: Imported = decision.value
    return imported


def take_in(edit: Edit, layout: Layout, files: RuleFiles) -> Imported:
    return _Intake(edit, layout, files).run()


class _Intake:
    """Matches each section to a placement. Those left over are new rules."""

    def __init__(self, edit: Edit, layout: Layout, files: RuleFiles) -> None:
        self.edit, self.layout, self.files = edit, layout, files
        self.unclaimed = {(f.path, s.key): (f, s) for f in files.files for s in f.sections}
        self.edits: list[HandEdit] = []

    def run(self) -> Imported:
        clone, total = self.layout.clone, len(self.unclaimed)
        missing = []
        for placement in self.layout.placements.values():
            if (placement.path, placement.key) in self.unclaimed:
                self._recognise(placement, placement.path, placement.key)
            elif placement.path not in self.files.skipped:
                missing.append(placement)
        self._find_delivered()
        self._find_moved(missing)
        require_room(self.edit.tx, clone.workspace_id, clone.project_id, len(self.unclaimed))
        for file, section in self.unclaimed.values():
            self._add(file, section)
        hand_edits.offer(self.edit, clone.id, self.edits, set(self.files.skipped))
        return Imported(
            files=len(self.files.files),
            rules=total,
            added=len(self.unclaimed),
            edited=len(self.edits),
            skipped=self.files.skipped,
            warnings=self.files.warnings,
        )

    def _recognise(self, placement: Placement, path: str, key: str) -> None:
        file, section = self.unclaimed[path, key]
        rule, ours = self.layout.rules.get(placement.rule_id), self.layout.ours(placement)
        if rule is None and section.text not in ours:
            return self._forget(placement)  # sync must leave it, so it becomes a rule of its own
        del self.unclaimed[path, key]
        now = replace(placement, path=path, key=key, line=section.line, globs=list(file.globs))
        if section.text in ours:
            now = replace(now, text=section.text, number=ours[section.text])
        elif rule:
            self.edits.append(HandEdit(self.layout.clone.id, rule, now, section.text))
        if now != placement:
            self.edit.tx.execute(placements.update().filter_by(id=placement.id), vars(now))
        if rule and rule.repository_id and now.globs != placement.globs:
            self.edit.tx.execute(rules.update().filter_by(id=rule.id).values(globs=now.globs))
            self.edit.record("rule.changed", f"globs: {rule.globs} to {now.globs}", rule_id=rule.id)
        return None

    def _find_delivered(self) -> None:
        """Take note of the rules that a sync has put into a marked block since we last looked."""
        by_key = {block_key(rule): rule for rule in self.layout.rules.values()}
        for (path, key), (file, section) in list(self.unclaimed.items()):
            if section.in_block and (rule := by_key.get(key)):
                first = min(self.layout.due[rule.id].items())
                self._recognise(self._place(rule, file, section, *first), path, key)

    def _find_moved(self, missing: list[Placement]) -> None:
        """A section that is gone has moved to another file, or somebody removed it."""
        by_text = {section.text: where for where, (_, section) in self.unclaimed.items()}
        for placement in missing:
            rule = self.layout.rules.get(placement.rule_id)
            if where := by_text.pop(placement.text, None):
                self._recognise(placement, *where)
            elif rule and rule.text and "" not in self.layout.ours(placement):
                self.edits.append(HandEdit(self.layout.clone.id, rule, placement, ""))
            else:
                self._forget(placement)

    def _add(self, file: RuleFile, section: Section) -> None:
        clone = self.layout.clone
        key = f"{clone.name}/{file.path}#{section.key}"
        rule = add_rule(self.edit, key, clone.project_id, list(file.globs), repository_id=clone.id)
        wording = Wording(section.text, f"Imported from {file.path}.", Origin.IMPORT)
        version_id, number = add_version(self.edit, rule, wording)
        make_current(self.edit, rule, version_id, number, wording.rationale)
        self._place(rule, file, section, number, section.text)

    def _place(
        self, rule: Rule, file: RuleFile, section: Section, number: int, text: str
    ) -> Placement:
        columns = {
            "rule_id": rule.id,
            "path": file.path,
            "key": section.key,
            "line": section.line,
            "globs": list(file.globs),
            "text": text,
            "number": number,
        }
        here = {"workspace_id": self.edit.workspace_id, "repository_id": self.layout.clone.id}
        insert = placements.insert().returning(*placements.c[*Placement.__annotations__])
        return Placement(*self.edit.tx.execute(insert, columns | here).one())

    def _forget(self, placement: Placement) -> None:
        self.edit.tx.execute(placements.delete().filter_by(id=placement.id))
