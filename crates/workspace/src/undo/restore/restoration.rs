//! One undo or redo of one prompt: plan it, log it, make it, report it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::Options;
use super::chain::Chain;
use super::plan::{Plan, chains};
use super::report::{Action, ChangedFile, Reason, Report, elsewhere, git_line};
use crate::undo::git::refs::Head;
use crate::undo::git::{Part, Repository, Vault, common_dir};
use crate::undo::state::{Author, Change, State, Why, now};
use crate::undo::store::Store;
use crate::undo::store::prompt::{Outcome, Prompt, Record, Step};

/// The steps that the agent, or with `jobs` anybody, made in a prompt.
pub fn steps_of(prompt: &Prompt, jobs: bool) -> Vec<&Step> {
    let steps = prompt.steps.iter().filter(|(author, _)| jobs || *author == Author::Agent);
    steps.map(|(_, step)| step).collect()
}

/// Whether a prompt's changes cancel out, but for build output and what git notes in passing.
pub fn is_void(prompt: &Prompt) -> bool {
    let is_trifle = |(path, chain): (&Path, Chain<State>)| {
        Change { path: path.into(), before: chain.first, after: chain.last }.is_new_output()
            || matches!(prompt.header.layout.part(path), Some((_, Part::Scratch)))
    };
    let is_plain = prompt.failures.is_empty() && prompt.restorations.is_empty();
    // A job's change and a command's are taken back apart, so they must not cancel each other.
    let cancels = |jobs| chains(&steps_of(prompt, jobs)).into_iter().all(is_trifle);
    is_plain && !prompt.lost_objects() && cancels(false) && cancels(true)
}

pub fn restore(
    store: &Store,
    prompt: &Prompt,
    action: Action,
    options: &Options,
) -> io::Result<Report> {
    let (header, done) = (&prompt.header, &prompt.restorations);
    // Earlier undos and redos are changes like any other, so the chains run through them. That is
    // what lets a forced one be taken back, and a partial one be completed.
    let (mut steps, since) = match action {
        Action::Undo => (steps_of(prompt, options.jobs), 0),
        Action::Redo => {
            let undone = done.iter().rposition(|it| it.action == Action::Undo).unwrap_or(0);
            (
                vec![],
                done[..undone]
                    .iter()
                    .rposition(|it| it.action == Action::Redo)
                    .map_or(0, |it| it + 1),
            )
        }
    };
    steps.extend(done[since..].iter().map(|it| &it.step));

    let mut plan = Plan::new(store, &header.layout, options.force);
    let unfinished = done.last().filter(|it| it.outcome.is_none());
    let step = match unfinished {
        Some(unfinished) => plan.finish(&unfinished.step).map(|()| unfinished.step.clone())?,
        None => {
            plan.reverse(&steps)?;
            let step = as_step(&plan, &steps);
            store.log(header, &Record::Restoring(action, now(), step.clone()))?;
            store.flush_log(header)?;
            step
        }
    };
    if action == Action::Undo && !options.jobs {
        name_jobs_changes(&mut plan, prompt);
    }

    let before: Vec<_> = step.repositories.iter().map(|it| Head::read(&it.git_dir)).collect();
    hold_objects(&plan)?;
    let failures = plan.apply();
    let as_now = |it: &Repository| Repository { head: Head::read(&it.git_dir), ..it.clone() };
    let repositories: Vec<_> = step.repositories.iter().map(as_now).collect();
    plan.moves.retain(|path, (from, to)| {
        from != to && failures.get(path).is_none_or(|it| *it == Reason::Inexact)
    });
    plan.left.extend(failures);
    let since = repositories.iter().map(|it| it.since).min().unwrap_or(header.started);
    let mut git = put_back_objects(&mut plan, &repositories, action, since);
    git.extend(describe_git(&plan, &before, &repositories));

    let is_unmade = |change: &Change| {
        plan.left.contains_key(&change.path) && !plan.moves.contains_key(&change.path)
    };
    let outcome = Outcome {
        failed: (0..step.changes.len()).filter(|&place| is_unmade(&step.changes[place])).collect(),
        // A HEAD that the person has moved must go on counting as moved.
        repositories: repositories.into_iter().filter(|it| is_ours(&plan, &it.git_dir)).collect(),
        left_for_force: plan.left.values().any(Reason::yields_to_force),
        left_for_jobs: plan.left.values().any(|reason| *reason == Reason::Either),
    };
    store.log(header, &Record::Restored(outcome))?;
    Ok(report(plan, prompt, action, unfinished.is_some(), git))
}

fn is_ours(plan: &Plan, git_dir: &Path) -> bool {
    !plan.left.contains_key(git_dir) && !plan.left.contains_key(&git_dir.join("HEAD"))
}

fn as_step(plan: &Plan, reversed: &[&Step]) -> Step {
    let change =
        |(path, &(before, after)): (&PathBuf, _)| Change { path: path.clone(), before, after };
    let mut repositories = BTreeMap::new();
    for repository in reversed.iter().flat_map(|step| &step.repositories) {
        let merged = repositories.entry(&repository.git_dir).or_insert_with(|| repository.clone());
        merged.lost_objects |= repository.lost_objects;
    }
    let changes = plan.moves.iter().map(change).collect();
    Step { changes, repositories: repositories.into_values().collect() }
}

fn name_jobs_changes(plan: &mut Plan, prompt: &Prompt) {
    let steps = prompt.steps.iter().filter(|(author, _)| *author == Author::Either);
    for (path, chain) in chains(&steps.map(|(_, step)| step).collect::<Vec<_>>()) {
        let is_output = chain.last.gap().is_some_and(|gap| gap.why == Why::Output);
        let is_detail = plan.layout.part(path).is_some_and(|(_, part)| part.goes_with_its_folder());
        let is_settled = plan.moves.contains_key(path) && !plan.left.contains_key(path);
        if !(is_output || is_detail || (is_settled && chain.first == plan.moves[path].1)) {
            plan.left.insert(path.to_owned(), Reason::Either);
        }
    }
}

/// A repository that is about to go may have gained objects since an agent last saw it.
fn hold_objects(plan: &Plan) -> io::Result<()> {
    let folders = plan.moves.keys().filter(|path| path.ends_with("objects") && plan.removes(path));
    let parts = folders.filter_map(|path| plan.layout.part(path));
    let mut vaults = parts.filter(|it| it.1 == Part::Objects).map(|it| Vault::of(plan.store, it.0));
    vaults.try_for_each(|vault| vault.update(plan.store, |_| {}).map(drop))
}

/// Refs and the index may now name objects that the repository has lost.
fn put_back_objects(
    plan: &mut Plan,
    repositories: &[Repository],
    action: Action,
    since: u64,
) -> Vec<String> {
    let moved = plan.moves.keys().filter_map(|path| plan.layout.part(path));
    let moved =
        moved.filter(|(_, part)| part.is_position() || matches!(part, Part::Index | Part::Objects));
    let lost = repositories.iter().filter(|it| it.lost_objects && action == Action::Undo);
    let lost: BTreeSet<_> = lost.map(|it| common_dir(&it.git_dir)).collect();
    let git_dirs: BTreeSet<PathBuf> =
        moved.map(|it| common_dir(it.0)).chain(lost.clone()).map(Path::to_owned).collect();
    let mut lines = Vec::new();
    for git_dir in git_dirs {
        if Head::read(&git_dir).is_some() && !plan.left.contains_key(&git_dir) {
            match Vault::of(plan.store, &git_dir).put_back(since, lost.contains(&*git_dir)) {
                Ok(0) => {}
                Ok(_) => {
                    lines.push(format!("restored lost objects{}", elsewhere(plan.layout, &git_dir)))
                }
                Err(error) => drop(
                    plan.left.insert(git_dir.join("objects"), Reason::Failed(error.to_string())),
                ),
            }
        }
    }
    lines
}

fn describe_git(plan: &Plan, before: &[Option<Head>], after: &[Repository]) -> Vec<String> {
    let (mut lines, mut whole) = (Vec::new(), Vec::new());
    for (before, Repository { git_dir, head, .. }) in before.iter().zip(after) {
        let place = elsewhere(plan.layout, git_dir);
        lines.push(match (before, head) {
            (Some(before), Some(head)) if before != head => {
                format!("moved HEAD from {before} to {head}{place}")
            }
            (None, Some(head)) => format!("restored the repository{place}, at {head}"),
            (Some(_), None) => format!("removed the repository{place}"),
            _ => continue,
        });
        whole.extend((before.is_none() || head.is_none()).then_some(git_dir));
    }
    for (path, (from, to)) in &plan.moves {
        if from.content().or(to.content()).is_some() && !whole.iter().any(|it| path.starts_with(it))
        {
            let is_ref = matches!(plan.layout.part(path), Some((_, Part::Ref)));
            let content =
                |id| if is_ref { plan.store.read(id).unwrap_or_default() } else { Vec::new() };
            let line = git_line(plan.layout, path, to.content().map(content));
            lines.extend(line.filter(|line| !line.contains("the stash") || !lines.contains(line)));
        }
    }
    lines
}

fn report(plan: Plan, prompt: &Prompt, action: Action, resumed: bool, git: Vec<String>) -> Report {
    let layout = plan.layout;
    let files = plan.moves.iter().filter(|(path, _)| layout.git_folder(path).is_none());
    // A folder is worth a line only where nothing in it has one.
    let explains = |paths: &mut dyn Iterator<Item = &PathBuf>, folder: &Path| {
        paths.nth(1).is_some_and(|next| next.starts_with(folder))
    };
    let files = files.filter(|&(path, (from, to))| {
        let is_whole = *from == State::Absent || *to == State::Absent;
        !is_whole || !explains(&mut plan.moves.range(path.clone()..).map(|it| it.0), path)
    });
    let left = plan.left.iter().filter(|&(path, reason)| {
        let is_explained = explains(&mut plan.left.range(path.clone()..).map(|it| it.0), path);
        !matches!(reason, Reason::NotEmpty(_)) || !(is_explained || layout.part(path).is_some())
    });
    Report {
        action,
        prompt: prompt.header.text.clone(),
        files: files.map(|(path, &states)| ChangedFile::new(path, states)).collect(),
        root: layout.root.clone(),
        resumed,
        git,
        left: left.map(|(path, reason)| (path.clone(), reason.clone())).collect(),
        failures: if action == Action::Undo { prompt.failures.clone() } else { Vec::new() },
    }
}
