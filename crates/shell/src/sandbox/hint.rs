//! Guesses from a failed command's output what the sandbox denied it. The guess only helps the
//! model to ask; nothing is allowed because of it.

use std::path::Path;

use crate::{Access, Policy};

const NO_NETWORK: &[&str] = &[
    "could not resolve",
    "couldn't resolve",
    "dial tcp",
    "dial udp",
    "dns error",
    "eai_again",
    "enetunreach",
    "enotfound",
    "failed to establish a new connection",
    "failure in name resolution",
    "name or service not known",
    "network is unreachable",
    "nodename nor servname",
    "unable to resolve host",
    "unknownhostexception",
];
const REFUSED: &[&str] = &[
    "connection refused",
    "couldn't connect",
    "could not connect",
    "econnrefused",
    "failed to connect",
];
const NO_WRITE: &[&str] = &[
    "eacces",
    "eperm",
    "erofs",
    "operation not permitted",
    "permission denied",
    "read-only file system",
    "resource busy",
];
const NO_READ: &[&str] = &["enoent", "no such file", "non-readable"];
const GIT_CONTROLS: &[&str] =
    &[".git/config", ".git/hooks", "config file .git", "update of config-file failed"];
const HOST_SERVICES: &[&str] = &[
    "authentication agent",
    "connect to bus",
    "could not read username",
    "docker daemon",
    "failed to write commit object",
    "gpg failed",
    "host key verification failed",
    "new privileges",
    "out of pty",
    "permission denied (publickey",
];

const WRITES: &str =
    "The sandbox allows writing only in $TMPDIR and the project, and not to git's hooks";

pub fn for_output(output: &str, access: &Access, policy: &Policy) -> Option<String> {
    let lower = output.to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
    let ask = |what: &str, access: &str| {
        Some(format!("{what}. If it is needed, run it again with access {access} and a reason."))
    };
    if access.unconfined {
        None
    } else if !access.network && says(NO_NETWORK) {
        ask("The sandbox has no network", "\"network\"")
    } else if access.read_only && says(NO_WRITE) {
        Some("In plan mode the project is read-only. Describe the change instead.".into())
    } else if says(GIT_CONTROLS) && says(NO_WRITE) {
        ask(
            "The sandbox protects git's hooks and config (`git -c name=value` works)",
            "\"unconfined\"",
        )
    } else if says(HOST_SERVICES) || words(output).any(is_socket) {
        ask("The sandbox keeps out the host's sockets, credentials and sudo", "\"unconfined\"")
    } else if let Some(path) = denied_path(output, policy) {
        let what = match path {
            _ if policy.is_hidden(path) => "The sandbox hides credentials and Trench's own files",
            _ => WRITES,
        };
        ask(what, &format!("{path:?}"))
    } else if !access.network && says(REFUSED) {
        ask("Only servers started in the sandbox can be reached, not the host's", "\"network\"")
    } else if lower.contains("read-only file system") || says(NO_WRITE) && lower.contains("../") {
        ask(WRITES, "set to the path")
    } else {
        None
    }
}

/// The first absolute path that an error line names and the policy withholds.
fn denied_path<'a>(output: &'a str, policy: &Policy) -> Option<&'a Path> {
    output.lines().find_map(|line| {
        let lower = line.to_lowercase();
        let refused = NO_WRITE.iter().any(|sign| lower.contains(sign));
        (refused || NO_READ.iter().any(|sign| lower.contains(sign))).then_some(())?;
        // The first path on a line is often the program that complains, so look from the end.
        let mut words = words(line).rev().map(Path::new);
        let path = words.find(|word| word.is_absolute() && !word.ends_with("bash"))?;
        (policy.is_hidden(path) || refused && !policy.may_write(path)).then_some(path)
    })
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "'\"`‘’:,()".contains(c))
}

fn is_socket(word: &str) -> bool {
    word.starts_with('/') && word.trim_end_matches('.').ends_with(".sock")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hint(output: &str, access: Access) -> String {
        let [project, home, own] = ["/none/project", "/none/home", "/none/own"].map(Path::new);
        for_output(output, &access, &Policy::new(project, home, own, own)).unwrap_or_default()
    }

    #[test]
    fn a_denial_names_the_least_access_that_would_serve() {
        for (output, expected) in [
            ("curl: (6) Could not resolve host: example.com", "\"network\""),
            ("npm error code EAI_AGAIN", "\"network\""),
            ("psql: connection to server at port 5432 failed: Connection refused", "\"network\""),
            ("touch: cannot touch '/none/other/x': Read-only file system", "\"/none/other/x\""),
            ("/bin/bash: line 1: /none/home/a: Permission denied", "\"/none/home/a\""),
            ("cat: /none/home/.ssh/id: No such file or directory", "hides credentials"),
            ("error: could not write config file .git/config: Device or resource busy", "git -c"),
            ("Cannot connect to the Docker daemon at unix:///docker.sock", "\"unconfined\""),
            ("connect ENOENT /run/podman/podman.sock", "\"unconfined\""),
            ("Host key verification failed.", "\"unconfined\""),
            ("Non-readable settings /none/home/.m2/settings.xml: no data", "hides credentials"),
        ] {
            assert!(hint(output, Access::default()).contains(expected), "{output}");
        }
    }

    #[test]
    fn other_failures_get_no_hint() {
        assert_eq!(hint("self.sock = socket.socket(kind)\nTypeError", Access::default()), "");
        assert_eq!(hint("cat: /none/project/a: No such file or directory", Access::default()), "");
        assert_eq!(hint("/bin/bash: line 1: ./run.sh: Permission denied", Access::default()), "");
        assert_eq!(
            hint("Could not resolve host", Access { network: true, ..Access::default() }),
            ""
        );
        assert_eq!(hint("/etc/x: Permission denied", Access::unconfined()), "");
    }
}
