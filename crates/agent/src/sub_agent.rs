//! A second agent inside one call: a fresh context on the same route, meter and controls.

use std::collections::BTreeSet;
use std::sync::Arc;

use trench_model::{Content, Provider};

use crate::session::Entry;
use crate::work::Halt;
use crate::{Agent, Call, Effect, Output, Session};

/// What makes an agent a sub-agent.
pub(crate) struct Parent {
    pub call_id: String,
    pub read_only: bool,
}

impl Call<'_> {
    /// Has a sub-agent do `task`, and returns its answer. It gets every tool but those `withheld`.
    pub(crate) async fn sub_agent(
        &self,
        task: &str,
        provider: Option<Arc<dyn Provider>>,
        read_only: bool,
        withheld: &[&str],
    ) -> Output {
        let mut route = self.agent.route.clone();
        route.tools.retain(|name, effect| {
            !(withheld.contains(&name) || read_only && effect == Effect::Edits)
        });
        let provider = provider.unwrap_or_else(|| Arc::clone(&self.agent.provider));
        let mut agent = Agent {
            window: provider.model().window,
            uses_blocks: false,
            provider,
            session: Session::in_memory(),
            route,
            meter: Arc::clone(&self.agent.meter),
            changed: BTreeSet::new(),
            seen: Default::default(),
            parts: Default::default(),
            parent: Some(Parent { call_id: self.id().to_owned(), read_only }),
        };
        agent.prepare();
        agent.record(Entry::Prompt(Content::from(task)));
        let output = match agent.work().await {
            Ok(answer) => Output::text(answer),
            Err(Halt::Interrupted) => Output::error(crate::route::INTERRUPTED),
            Err(Halt::Limit(why) | Halt::Failed(why)) => Output::error(why),
        };
        Output { changed: agent.changed.into_iter().collect(), ..output }
    }
}
