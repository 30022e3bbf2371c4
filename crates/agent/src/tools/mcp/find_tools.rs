//! `find_tools`: the MCP tools that best fit some words, with their schemas.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};
use trench_mcp::{Offer, RemoteTool};

use super::Servers;
use crate::context::cut_middle;
use crate::{Call, Effect, Output, Tool, ToolError};

/// How many tools are shown in full.
const SHOWN: usize = 5;
/// How many more are named.
const NAMED: usize = 30;
const MAX_PROSE_BYTES: usize = 2000;
/// How long slower servers are waited for once there is something to show.
const STRAGGLERS: Duration = Duration::from_secs(3);

pub(super) struct FindTools(pub Arc<Servers>);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    query: String,
}

type Offers<'a> = BTreeMap<&'a str, Arc<Offer>>;

impl Tool for FindTools {
    type Input = Input;
    const NAME: &'static str = "find_tools";
    const DESCRIPTION: &'static str = "Search the MCP servers' tools by keywords.";
    const EFFECT: Effect = Effect::Reads;

    fn title(&self, input: &Input) -> String {
        input.query.clone()
    }

    async fn run(&self, input: Input, call: &Call<'_>) -> Result<Output, ToolError> {
        let (offers, troubles) = self.gather(&input.query).await;
        if offers.is_empty() {
            return Err(troubles.join("\n").into());
        }
        let found = match rank(&offers, &input.query) {
            ranked if ranked.is_empty() => list(&offers, call.budget() / 2),
            ranked => describe(&ranked, &offers, call.budget()),
        };
        Ok(Output::text([vec![found], troubles].concat().join("\n")))
    }
}

impl FindTools {
    /// What the servers offer, and what is wrong with those that do not say.
    async fn gather(&self, query: &str) -> (Offers<'_>, Vec<String>) {
        let mut asking = FuturesUnordered::new();
        let mut troubles = BTreeMap::new();
        for server in self.0.all.iter() {
            let name = server.name();
            troubles.insert(name, format!("MCP server {name} has not answered yet."));
            asking.push(async move { (name, server.offer().await) });
        }
        let (mut offers, mut deadline) = (Offers::new(), None);
        while let Some((name, offer)) = match deadline {
            Some(deadline) => timeout_at(deadline, asking.next()).await.unwrap_or_default(),
            None => asking.next().await,
        } {
            match offer {
                Ok(offer) => {
                    troubles.remove(name);
                    offers.insert(name, offer);
                }
                Err(error) => drop(troubles.insert(name, error.to_string())),
            }
            if deadline.is_none() && (words(query).is_empty() || !rank(&offers, query).is_empty()) {
                deadline = (!offers.is_empty()).then(|| Instant::now() + STRAGGLERS);
            }
        }
        (offers, troubles.into_values().collect())
    }
}

/// The tools that share a word with the query, best first. A rare word counts for more than a
/// common one, and a word of the name for more than one of the description.
fn rank<'a>(offers: &'a Offers, query: &str) -> Vec<(&'a str, &'a RemoteTool)> {
    let tools = offers.iter().flat_map(|(server, it)| it.tools.iter().map(|tool| (*server, tool)));
    let tools: Vec<_> = tools.collect();
    let mut scores = vec![0.0; tools.len()];
    let texts: Vec<_> = (tools.iter())
        .map(|(server, tool)| (words(&format!("{server} {}", tool.name)), words(&tool.description)))
        .collect();
    for word in words(query).iter().take(32) {
        // "issue" finds "issues" and the other way round, but "1" does not find "10".
        let fits = |other: &String| {
            let (short, long) =
                if other.len() < word.len() { (other, word) } else { (word, other) };
            short == long || short.len() >= 4 && long.starts_with(short.as_str())
        };
        let weight = |(name, about): &(Vec<_>, Vec<_>)| {
            2 * u8::from(name.iter().any(fits)) + u8::from(about.iter().any(fits))
        };
        let weights: Vec<_> = texts.iter().map(weight).collect();
        let holders = weights.iter().filter(|weight| **weight > 0).count().max(1);
        let rarity = f64::from((1 + tools.len() / holders).ilog2());
        scores.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += f64::from(weight) * rarity);
    }
    let query = query.trim();
    let mut ranked: Vec<_> =
        scores.into_iter().zip(tools).filter(|(score, _)| *score > 0.0).collect();
    for (score, (server, tool)) in &mut ranked {
        if query == tool.name || query == format!("{server}/{}", tool.name) {
            *score = f64::INFINITY;
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    // One that shares only a passing word with the query is not worth its tokens.
    let least = ranked.first().map_or(0.0, |(best, _)| best / 4.0);
    ranked.into_iter().take_while(|(score, _)| *score >= least).map(|(_, tool)| tool).collect()
}

/// The lower-case words of prose, `snake_case` and `camelCase`.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(text.len());
    for (before, c) in std::iter::once(' ').chain(text.chars()).zip(text.chars()) {
        if before.is_lowercase() && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn describe(ranked: &[(&str, &RemoteTool)], offers: &Offers, budget: usize) -> String {
    let (mut text, mut shown) = (String::new(), 0);
    for (server, RemoteTool { name, description, schema }) in ranked.iter().take(SHOWN) {
        let description = cut_middle(description.trim(), MAX_PROSE_BYTES);
        let entry = format!("{server}/{name}: {description}\narguments: {schema}\n\n");
        if shown > 0 && text.len() + entry.len() > budget / 2 {
            break;
        }
        text += &entry;
        shown += 1;
    }
    let (best, _) = ranked[0];
    if let Some(advice) = Some(offers[best].instructions.trim()).filter(|it| !it.is_empty()) {
        text +=
            &format!("{best} says: {}\n\n", cut_middle(advice, MAX_PROSE_BYTES.min(budget / 4)));
    }
    if let Some(more @ [_, ..]) = ranked.get(shown..) {
        let names = more.iter().take(NAMED).map(|(server, tool)| format!("{server}/{}", tool.name));
        text += &format!("{} more, such as: {}", more.len(), names.collect::<Vec<_>>().join(", "));
    }
    text.trim_end().to_owned()
}

/// Every tool by name alone, for a query that fits none.
fn list(offers: &Offers, budget: usize) -> String {
    let mut text = "No match. Search for one of these names to see its arguments.".to_owned();
    for (server, offer) in offers {
        let names: Vec<_> = offer.tools.iter().map(|tool| tool.name.as_str()).collect();
        let names = cut_middle(&names.join(", "), budget.min(6000) / offers.len());
        text += &format!("\n{server} ({} tools): {names}", offer.tools.len());
    }
    text
}
