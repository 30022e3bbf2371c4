//! What the model is told besides prompts and results.
//!
//! Each request must extend the last, so nothing that was sent is ever edited. The system prompt
//! is frozen when a session begins, and whatever changes after that is appended as news.

use std::collections::BTreeMap;

use trench_workspace::secrets::Origin;

use crate::context::Frame;
use crate::session::Entry;
use crate::{Agent, Event, Fact};

const SYSTEM: &str = include_str!("../prompts/system.md");

impl Agent {
    /// Gives the model news, which it reads at its next step. Secrets in it are masked.
    pub fn tell(&mut self, text: &str) {
        self.close_calls();
        self.record(Entry::News { key: None, text: self.route.mask(text) });
    }

    /// The system prompt and the tools, as they would be frozen now.
    pub(crate) fn frame(&self) -> Frame {
        let mut facts = self.facts();
        facts.values_mut().for_each(|text| *text = self.mask_instructions(text));
        let mut system = SYSTEM.to_owned();
        let instructions = self.route.extensions.iter().filter_map(|each| each.instructions());
        let stated = facts.values().map(String::as_str).collect::<Vec<_>>().join("\n");
        for section in std::iter::once(stated).chain(instructions) {
            system += &format!("\n{}\n", section.trim_end());
        }
        Frame { system: self.mask_instructions(&system), tools: self.route.tools.specs(), facts }
    }

    /// Appends what has changed or happened since the last request.
    pub(crate) fn catch_up(&mut self) {
        for (key, text) in self.facts() {
            let told = self.session.context().told.get(&key);
            if told != Some(&text)
                && let text = self.mask_instructions(&text)
                && told != Some(&text)
            {
                self.record(Entry::News { key: Some(key), text });
            }
        }
        if self.parent.is_none() {
            let news: Vec<_> = self.route.extensions.iter().flat_map(|each| each.news()).collect();
            news.iter().for_each(|text| self.tell(text));
        }
    }

    /// Appends what the person typed during the last step, and says whether there was any.
    pub(crate) fn hear_steers(&mut self) -> bool {
        if self.parent.is_some() {
            return false;
        }
        let steers = self.route.control.take_steers();
        let heard = !steers.is_empty();
        for (id, content) in steers {
            self.route.control.emit(Event::Steered { id, text: content.text.clone() });
            self.record(Entry::Steer(content));
        }
        heard
    }

    fn mask_instructions(&self, text: &str) -> String {
        self.route.secrets.mask(text, Origin::Instructions).into_owned()
    }

    fn facts(&self) -> BTreeMap<String, String> {
        let mode = Fact::new("mode", self.mode().describe());
        let others = self.route.extensions.iter().flat_map(|each| each.facts());
        others.chain([mode]).map(|fact| (fact.key, fact.text)).collect()
    }
}
