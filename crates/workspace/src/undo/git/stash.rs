//! The list of stashes, which git keeps as the log of `refs/stash`: a line for each, oldest first,
//! with the commit before it, its own commit, and who made it when.

use bstr::ByteSlice;

/// Takes the step from `before` to `after` out of the list as it is `now`.
/// Returns the new log and the new content of the ref; both are empty if no stash is left.
pub fn merge(before: &[u8], after: &[u8], now: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let [before, after, now] = [before, after, now].map(stashes);
    let old = before.iter().filter(|stash| now.contains(stash) || !after.contains(stash));
    let new = now.iter().filter(|stash| !before.contains(stash) && !after.contains(stash));
    let (mut log, mut previous) = (Vec::new(), None::<&[u8]>);
    for (commit, rest) in old.chain(new) {
        log.extend(previous.map_or_else(|| vec![b'0'; commit.len()], <[u8]>::to_vec));
        log.extend([b" ", *commit, b" ", rest, b"\n"].concat());
        previous = Some(commit);
    }
    (log, previous.map_or(Vec::new(), |commit| [commit, b"\n"].concat()))
}

/// Each stash's commit, and the rest of its line.
fn stashes(log: &[u8]) -> Vec<(&[u8], &[u8])> {
    log.lines().filter_map(|line| line.split_once_str(" ")?.1.split_once_str(" ")).collect()
}
