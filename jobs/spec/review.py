"""Check the rules that span several steps. An error refuses the job; a warning is shown when it is saved."""

from collections import defaultdict
from collections.abc import Iterator

from core.phrases import Phrase, phrase
from devices.screen.dump import Element
from devices.screen.selectors import PLAIN_KEYS, REGEX_KEYS, VALUE_KEYS, Selector
from jobs.spec import account_rules, lint, variables, visit_rules
from jobs.spec.errors import SpecError
from jobs.spec.job import JobSpec
from jobs.spec.types import nearest
from jobs.steps.ask import Ask
from jobs.steps.base import ActingStep, StepNode
from jobs.steps.blocks import Block, IfEl, MarkDone, as_block
from jobs.steps.checks import Assert
from jobs.steps.elements import ReadEl, WaitEl
from jobs.steps.flow import Break, ForEach
from jobs.steps.gestures import Touch

MAX_STEPS = 10_000
MAX_NESTING = 20
# In `on_failure` and `finally`: why the run failed, or nothing.
ERROR_VARIABLE = "error"


def errors(spec: JobSpec) -> Iterator[SpecError]:
    if deep := next((node for node in spec.nodes if node.path.count(".") >= MAX_NESTING), None):
        yield _at(deep, phrase("Steps are nested more than %(limit)s deep.", limit=MAX_NESTING))
    else:
        yield from _variable_errors(spec)
        yield from _block_errors(spec)
        yield from _misplaced(spec)
        yield from (_at(node, reason) for node, reason in visit_rules.errors(spec))
        yield from (_at(node, reason) for node, reason in account_rules.errors(spec))


def errors_in_action(spec: JobSpec) -> Iterator[SpecError]:
    """Check a custom action's variables. Its blocks and commit steps are checked in each job that calls it."""
    return _variable_errors(spec)


def warnings(spec: JobSpec) -> Iterator[SpecError]:
    checks = [(node, block) for node in spec.nodes if (block := as_block(node.step))]
    marks = [(node, node.step) for node in spec.nodes if isinstance(node.step, MarkDone)]
    marked = set()
    for node, mark in marks:
        check = _enclosing_block(node) or next((p for p, _ in reversed(checks) if _order(p) < _order(node)), None)
        if check is None or not (block := as_block(check.step)):
            yield _at(node, phrase("This mark has no check before it, so it guards nothing. Use “once”."))
            continue
        marked.add(check.path)
        if mark.identity is not None and mark.identity != block.identity_parts:
            yield _at(node, phrase("Step %(path)s checks another identity. That one is marked.", path=check.path))
    for node, block in checks:
        if isinstance(block, IfEl) and node.path not in marked:
            yield _at(node, phrase("This check has no mark_done. The identity is marked when “else” ends."))
        if not identity_is_checked(spec, node, block):
            reason = phrase(
                "The identity is a value, and nothing before the commit step checks it on the screen. If switching "
                "accounts fails, the wrong one acts. Add a wait_el for it."
            )
            yield _at(node, reason)
        if not block.identity_parts and any(isinstance(outer.step, ForEach) for outer in node.ancestors()):
            reason = phrase(
                "This block has no identity, so only the loop's first item acts on each phone. Make the loop's "
                "variable its identity."
            )
            yield _at(node, reason)
        if block.verify and block.not_done and _states_overlap(block.verify, block.not_done):
            reason = phrase(
                "“verify” and “not_done” can both match one element, so they may not tell done from not done. Give "
                "each its whole text."
            )
            yield _at(node, reason)
    for warning in [] if marks else spec.run_warnings:
        reason = phrase(
            "%(warning)s Put the step that must happen once inside “once”. If repeating does no harm, set "
            "“repeatable: true”.",
            warning=warning,
        )
        yield SpecError(reason, ("steps",))
    if spec.roster and not any(map(spec.names_account, spec.blocks)):
        yield SpecError(phrase("No block has an account as its identity, so the roster has no effect."), ("roster",))
    yield from lint.warnings(spec)


def _variable_errors(spec: JobSpec) -> Iterator[SpecError]:
    yield from lint.malformed_variables(spec)
    known = {*variables.BUILT_IN, *spec.parameters}
    for node in spec.nodes:
        if _is_clean_up(node):
            known.add(ERROR_VARIABLE)
        if used := node.step.uses():
            visible = known.union(*(outer.step.defines() for outer in node.ancestors()))
            for name in sorted(name for name in used - visible if not variables.is_stored(name)):
                if near := nearest(name, visible):
                    reason = phrase("Unknown variable “%(name)s”. Did you mean “%(near)s”?", name=name, near=near)
                else:
                    reason = phrase("Unknown variable “%(name)s”: no step before this one sets it.", name=name)
                yield _at(node, reason)
        if not node.step.repeats:
            known |= node.step.defines()


def _block_errors(spec: JobSpec) -> Iterator[SpecError]:
    by_name: dict[str, list[StepNode]] = defaultdict(list)
    for node in spec.nodes:
        outer = _enclosing_block(node)
        if isinstance(node.step, ActingStep) and node.step.commit and not outer:
            yield _at(node, phrase("“commit” guards nothing here: put the step inside “once”."))
        if not (block := as_block(node.step)):
            continue
        if outer:
            yield _at(node, phrase("A block can't be inside another one (step %(path)s).", path=outer.path))
        elif twins := by_name[block.name]:
            yield _at(node, phrase("Give this block a “name” that differs from step %(path)s.", path=twins[0].path))
        by_name[block.name].append(node)
        if any(variables.is_secret(name) for part in block.identity_parts or [] for name in part.variables_of_value()):
            yield _at(node, phrase("A secret can't be an identity: the ledger and the board show identities."))
        if block.verify and block.not_done and _criteria(block.verify) == _criteria(block.not_done):
            yield _at(node, phrase("“verify” and “not_done” are the same. Give each the text that only it shows."))
        yield from _commit_errors(node, block)


def _criteria(selector: Selector) -> set[tuple[str, object]]:
    """Return what a selector asks for, however it is spelled."""
    asked: set[tuple[str, object]] = set()
    for key in selector.criteria():
        if key in VALUE_KEYS:
            values = (value.rpartition(":id/")[2] if key == "id" else value for value in selector.any_of(key))
            asked.add((key, frozenset(values)))
        else:
            asked.add((key, getattr(selector, key)))
    return asked | {(key, value) for key in ("index", "fallbacks") if (value := getattr(selector, key))}


def _states_overlap(verify: Selector, not_done: Selector) -> bool:
    return _also_matches(verify, not_done) or _also_matches(not_done, verify)


def _also_matches(wide: Selector, narrow: Selector) -> bool:
    """Check whether `wide` matches whatever `narrow` does, as “Checked in” is a part of “Not Checked in”."""
    if not (extra := {key for key, _value in _criteria(wide) - _criteria(narrow)}):
        return True
    if wide.variables() or not extra <= {*PLAIN_KEYS, *REGEX_KEYS}:
        return False
    rest = Selector.model_validate({key: getattr(wide, key) for key in extra})
    shown = [Element(text=text) for text in narrow.any_of("text")] + [Element(desc=d) for d in narrow.any_of("desc")]
    return any(element.fits(rest) for element in shown)


def _misplaced(spec: JobSpec) -> Iterator[SpecError]:
    commits = [found[0].step for block in spec.blocks if len(found := block.commit_candidates()) == 1]
    touched = {step.subject() for step in commits if isinstance(step, Touch)}
    for node in spec.nodes:
        step = node.step
        if isinstance(step, Break) and not any(outer.step.repeats for outer in node.ancestors()):
            yield _at(node, phrase("“break” must be inside a loop."))
        if isinstance(step, Ask) and _follows_commit(node):
            reason = phrase(
                "“ask” can't come between a commit step and the end of its block. Put it before the commit step, or "
                "after the block."
            )
            yield _at(node, reason)
        if not _is_clean_up(node):
            continue
        if as_block(step) or isinstance(step, MarkDone) or (isinstance(step, Touch) and step.subject() in touched):
            yield _at(node, phrase("“on_failure” and “finally” can't hold a block, a mark, or a commit step's tap."))


def _follows_commit(node: StepNode) -> bool:
    if not ((outer := _enclosing_block(node)) and (block := as_block(outer.step))):
        return False
    return any(_order(commit) < _order(node) for commit in block.commit_candidates(outer)[:1])


def _is_clean_up(node: StepNode) -> bool:
    return node.location[0] in {"on_failure", "finally"}


def _commit_errors(node: StepNode, block: Block) -> Iterator[SpecError]:
    candidates = block.commit_candidates(node)
    if not candidates:
        yield _at(node, phrase("The block has no tap, key, swipe or request, so there is nothing to do once."))
    elif len(candidates) > 1:
        steps = "; ".join(f"{p.path} {p.step.type_name} {p.step.subject()}" for p in candidates[:10])
        yield _at(node, phrase("Mark exactly one of these steps with “commit: true”: %(steps)s.", steps=steps))
    else:
        commit = candidates[0]
        inside = [commit, *(p for p in commit.ancestors() if p.path.startswith(f"{node.path}."))]
        if any(p.step.optional for p in inside):
            yield _at(commit, phrase("The commit step can't be optional, or be inside an optional step."))
        if any(p.step.repeats for p in inside):
            yield _at(commit, phrase("The commit step can't be in a loop inside its block. Put the loop outside."))


def identity_is_checked(spec: JobSpec, node: StepNode, block: Block) -> bool:
    """Tell whether the screen has shown the identity's account by the time of the commit."""
    account = next(iter(block.identity_parts or []), None)
    if account is None or account.value is None or visit_rules.enclosing_visit(node):
        return True
    commit = _order(block.commit_candidates(node)[0])
    for earlier in (p.step for p in spec.nodes if _order(p) < commit and p.step.enabled):
        if isinstance(earlier, ReadEl) and earlier.variable in account.variables_of_value():
            return True
        looks = isinstance(earlier, WaitEl | ReadEl | IfEl) or (
            isinstance(earlier, Assert) and earlier.is_about_the_screen
        )
        if looks and not earlier.optional and not earlier.when and not as_block(earlier):
            names = account.variables_of_value()
            if names & earlier.uses() if names else account.value in earlier.subject():
                return True
    return False


def _enclosing_block(node: StepNode) -> StepNode | None:
    inner = node
    for outer in node.ancestors():
        if (block := as_block(outer.step)) and any(inner.step is step for step in block.guarded):
            return outer
        inner = outer
    return None


def _order(node: StepNode) -> list[int]:
    return [int(number) for number in node.path.split(".")]


def _at(node: StepNode, reason: Phrase) -> SpecError:
    return SpecError(reason, (*node.location, node.step.type_name), node.path)
