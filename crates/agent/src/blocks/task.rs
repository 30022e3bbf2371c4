//! What can be told of a task from its English words. A wrong guess costs a search or a nudge.

use std::cmp::Reverse;

/// How a request for an answer, and no change, begins.
const ASKING: &str = "what which who where when why how is are does do can tell explain describe \
    show list count find summarise summarize review read run hi hello thanks";
const CHANGING: &str =
    "fix add change rename create implement make remove update write delete move replace";
const HANDLING: &str = "copy delete move remove rename";
/// Words that say nothing of where to look.
const COMMON: &str = "about above after all also and any because before being below but called \
    code correct could currently did each every everywhere file files for from function get gets \
    give gives has have here instead into its just like many more much must named need needs new \
    not now only other our please project return returns same should some somewhere still than \
    that the their them then there these they this those use used uses value want was were while \
    will with without work works would wrong you your";
/// What a task about a failing command says.
const FAILING: [&str; 5] = ["fail", "crash", "an error", "compile", "traceback"];
const MAX_KEYWORDS: usize = 16;

pub(super) struct Task {
    /// In lower case.
    text: String,
}

impl Task {
    pub fn new(prompt: &str) -> Self {
        Task { text: prompt.to_lowercase() }
    }

    /// Whether it wants an answer and no change.
    pub fn only_asks(&self) -> bool {
        let asks = self.text.contains('?') || self.words().take(1).any(|it| is_in(ASKING, it));
        asks && !self.words().any(|word| is_in(CHANGING, word))
    }

    pub fn is_about_a_failure(&self) -> bool {
        FAILING.iter().any(|words| self.text.contains(words))
    }

    /// Whether writing files cannot be all of it.
    pub fn takes_a_command(&self) -> bool {
        self.words().any(|word| is_in("run commit install executable", word))
    }

    /// Whether it asks what a program prints, or for a count: a small model makes those up.
    pub fn asks_for_output(&self) -> bool {
        let has = |list| self.words().any(|word| is_in(list, word));
        let counts = self.text.contains("how many") && has("files lines rows times words");
        self.only_asks() && (counts || has("print prints output outputs"))
    }

    /// Whether it is about files as such, and not what they hold: "move the logs folder".
    pub fn handles_files(&self, is_file: impl Fn(&str) -> bool) -> bool {
        let words =
            self.text.split_whitespace().map(|word| word.trim_matches(['`', '\'', '"', ',']));
        let after_verb = words.skip_while(|word| !is_in(HANDLING, word)).skip(1);
        let mut object = after_verb.take(4).take_while(|word| !is_in("from in of to into", word));
        object.any(|word| {
            let word = word.trim_end_matches('.');
            is_in("file files folder folders directory directories", word) || is_file(word)
        })
    }

    /// What is worth looking for: names such as `max_size` first, and then the longest words.
    pub fn keywords(&self) -> Vec<&str> {
        let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
        let is_telling = |word: &&str| {
            word.len() >= if is_number(word) { 2 } else { 3 }
                && ![ASKING, CHANGING, COMMON].iter().any(|list| is_in(list, word))
        };
        let mut words: Vec<_> = self.words().filter(is_telling).map(stem).collect();
        words.sort_by_key(|word| (Reverse((word.contains('_'), word.len())), *word));
        words.dedup();
        words.truncate(MAX_KEYWORDS);
        words
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty())
    }
}

/// The words of `prompt` that could be paths below the working folder.
pub(super) fn paths_in(prompt: &str) -> impl Iterator<Item = &str> {
    let words = prompt.split(|c: char| c.is_whitespace() || "`'\"(),:;?!".contains(c));
    let words = words.map(|word| word.trim_end_matches('.').trim_start_matches("./"));
    words.filter(|word| !word.is_empty() && !word.starts_with('/') && !word.contains(".."))
}

pub(super) fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

/// "uploads" is to find `MAX_UPLOAD`.
fn stem(word: &str) -> &str {
    let stem = ["ed", "s"].iter().find_map(|ending| word.strip_suffix(ending));
    stem.filter(|stem| stem.len() >= 4 && !word.contains('_')).unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::Task;

    #[test]
    fn handling_files_is_told_from_changing_what_they_hold() {
        let handles = |prompt| Task::new(prompt).handles_files(|name| name == "a.py");
        assert!(handles("Rename `a.py` to b.py") && handles("Please delete all the .tmp files."));
        assert!(!handles("Rename self.a to b in a.py") && !handles("Remove prints from the file"));
    }

    #[test]
    fn keywords_are_the_telling_words_with_names_first() {
        let task = Task::new("Uploads are limited to 10 MB by max_mb. Fix the upload limit.");
        assert_eq!(task.keywords(), ["max_mb", "upload", "limit", "10"]);
    }
}
