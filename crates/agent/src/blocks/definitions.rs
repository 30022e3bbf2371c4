//! Choosing the definition of a long file that a task is about, by indentation alone.

use std::ops::Range;

/// A longer definition is split into its members.
const MAX_BYTES: usize = 1_500;
const MAX_DEPTH: usize = 4;
/// Where more parts fit equally well, as the rows of a table do, none is chosen.
const MAX_EQUALS: usize = 3;
/// How comments, decorators and attributes start.
const PREFACES: [&str; 6] = ["#", "//", "/*", "*", "@", "--"];

/// The lines, from 0, of the definition in `text` that has the most to do with `keywords`.
pub(super) fn definition_about(text: &str, keywords: &[&str]) -> Option<Range<usize>> {
    let text = text.to_lowercase();
    let lines: Vec<_> = text.lines().collect();
    let parts = split(&lines, 0..lines.len(), MAX_DEPTH);
    let mut scores = vec![0.0_f32; parts.len()];
    for word in keywords {
        // The first line holds its name. The comments above count too, but are not part of it.
        let weight = |part: &Range<usize>| {
            let preface = lines[..part.start].iter().rev().take_while(|line| is_preface(line));
            let first = lines[part.clone()].iter().chain(preface).position(|it| it.contains(word));
            first.map_or(0.0, |line| if line == 0 { 3.0 } else { 1.0 })
        };
        let weights: Vec<f32> = parts.iter().map(weight).collect();
        let holders = weights.iter().filter(|weight| **weight > 0.0).count().max(1) as f32;
        scores.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight / holders.sqrt());
    }
    // Of equals the first is taken, and one with a body before a lone line such as an import.
    let score =
        |(score, part): (f32, Range<usize>)| (score + part.len().min(2) as f32 / 100.0, part);
    let scored = scores.into_iter().zip(parts).filter(|(score, _)| *score > 0.0).map(score);
    let (best, part) = scored.clone().rev().max_by(|a, b| a.0.total_cmp(&b.0))?;
    (scored.filter(|(score, _)| *score >= best).count() <= MAX_EQUALS).then_some(part)
}

/// Each of the least indented lines in `range`, with what is indented below it and closes it.
fn split(lines: &[&str], range: Range<usize>, depth: usize) -> Vec<Range<usize>> {
    let may_start = |at: &usize| {
        let text = lines[*at].trim();
        !matches!(text, "" | "{" | "end" | "fi" | "done") && !text.starts_with(['}', ')', ']'])
    };
    let level = range.clone().filter(may_start).map(|at| indent(lines[at])).min();
    let is_start = |at: &usize| may_start(at) && Some(indent(lines[*at])) == level;
    let bounds: Vec<_> = range.clone().filter(is_start).chain([range.end]).collect();
    let members = |pair: &[usize]| {
        let filled = lines[pair[0]..pair[1]].iter().rposition(|line| !line.trim().is_empty());
        let part = pair[0]..pair[0] + filled.unwrap_or(0) + 1;
        let bytes: usize = lines[part.clone()].iter().map(|line| line.len()).sum();
        match depth {
            _ if bytes <= MAX_BYTES => vec![part],
            0 => Vec::new(),
            _ => split(lines, part.start + 1..part.end, depth - 1),
        }
    };
    bounds.windows(2).filter(|pair| !is_preface(lines[pair[0]])).flat_map(members).collect()
}

fn is_preface(line: &str) -> bool {
    let text = line.trim_start();
    PREFACES.iter().any(|mark| text.starts_with(mark)) && !text.starts_with("#define")
}

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_ascii_start().len()
}

#[cfg(test)]
mod tests {
    use super::definition_about;

    #[test]
    fn it_is_the_definition_that_is_named_or_described_and_not_one_that_uses_it() {
        let text = "use tax;\n\nfn total() {\n    tax()\n}\n\n// A levy.\nfn tax() {\n    1\n}\n\n";
        assert_eq!(definition_about(text, &["tax"]), Some(7..10));
        assert_eq!(definition_about(text, &["levy"]), Some(7..10));
        assert_eq!(definition_about(text, &["absent"]), None);
    }

    #[test]
    fn a_long_class_gives_a_method_and_a_flat_file_a_line() {
        let methods: String = (0..99).map(|n| format!("  def m{n}_():\n    pass\n")).collect();
        assert_eq!(definition_about(&format!("class A:\n{methods}"), &["m7_"]), Some(15..17));
        let settings: String = (0..99).map(|n| format!("key{n}_ = 1\n")).collect();
        assert_eq!(definition_about(&settings, &["key98_"]), Some(98..99));
        assert_eq!(definition_about(&settings, &["key"]), None);
    }
}
