//! Records what an agent changed just before it was killed.
//!
//! Its picture shows the project as it was before its last command, and its last heartbeat tells
//! when it died. Whatever differs and is older than that is the agent's. What is newer is most
//! likely the person's, and is undone only on request.

use std::io;

use super::coverage::Scope;
use super::picture::Picture;
use crate::undo::capture::{capture_path, with_entry};
use crate::undo::git::as_step;
use crate::undo::state::{Author, Change, State};
use crate::undo::store::Store;
use crate::undo::store::prompt::{Header, Record, Step};
use crate::undo::store::run::Found;

/// Completes the records of every run that has ended, and clears it away.
pub fn recover(store: &Store) -> io::Result<()> {
    for run in store.runs()?.into_iter().filter(Found::is_dead) {
        let was_cut_short = run.status.working || run.status.author.is_some();
        if let Some(header) = run.status.prompt.as_ref().filter(|_| was_cut_short) {
            let _using = store.using()?;
            if let Err(error) = complete(store, &run, header) {
                store.log(header, &Record::Failed(error.to_string()))?;
            }
        }
        run.bury(store)?;
    }
    Ok(())
}

fn complete(store: &Store, run: &Found, header: &Header) -> io::Result<()> {
    let (mut changes, mut lost) = (Vec::new(), Default::default());
    if run.status.author.is_some()
        && let Some(mut picture) = Picture::load(&run.tree)?
    {
        let scope =
            Scope { layout: header.layout.clone(), home: None, is_broad: run.status.is_broad };
        let found = picture.look(store, &scope)?;
        (changes, lost) = (found.changes, found.lost);
    }
    let mut edits = Vec::new();
    for Change { path, before, .. } in run.status.editing.iter().cloned() {
        changes.retain(|change| change.path != path);
        let after = capture_path(store, &path, before)?;
        edits.extend((after != before).then_some(Change { path, before, after }));
    }

    // Nothing tells when a file was deleted, but bringing one back destroys nothing. A folder's
    // time moves with every change in it, and only an empty one is ever removed.
    let is_in_time = |change: &Change| match change.after {
        State::Absent | State::Folder(_) => true,
        _ => with_entry(&change.path, |it| it.changed <= run.last_alive) == Ok(Some(true)),
    };
    let is_agents = run.status.author == Some(Author::Agent);
    let (mut agents, mut late): (Vec<_>, Vec<_>) = edits.into_iter().partition(is_in_time);
    let step = as_step(store, &header.layout, changes, lost, header.started)?;
    for change in step.changes {
        if is_agents && is_in_time(&change) { agents.push(change) } else { late.push(change) }
    }
    // If git was used after the kill, where HEAD stands is not where the agent left it.
    let is_in_git = |change: &Change| header.layout.git_folder(&change.path).is_some();
    let is_position = |change: &Change| {
        header.layout.part(&change.path).is_some_and(|(_, part)| part.is_position())
    };
    if late.iter().any(is_position) {
        late.extend(
            agents.extract_if(.., |change| is_in_git(change) && change.after != State::Absent),
        );
    }
    for (author, changes) in [(Author::Agent, agents), (Author::Either, late)] {
        let repositories = step.repositories.clone();
        let is_concerned = changes.iter().any(is_in_git) || (is_agents && author == Author::Agent);
        let step = Step { changes, repositories: if is_concerned { repositories } else { vec![] } };
        if !step.is_empty() {
            store.log(header, &Record::Step(author, step))?;
        }
    }
    store.flush_log(header)
}
