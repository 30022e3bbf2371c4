//! Builds the sandbox while the model thinks, so that the first command does not wait for it.

use std::time::Duration;

use async_trait::async_trait;
use trench_model::ToolCall;
use trench_shell::Sandbox;

use crate::{Control, Extension, Mode, Verdict};

/// By then the request has gone out, and hardly any model has answered.
const DELAY: Duration = Duration::from_millis(50);

pub(crate) struct Warming {
    pub sandbox: Sandbox,
    pub control: Control,
}

#[async_trait]
impl Extension for Warming {
    async fn on_prompt(&self, _prompt: &str) -> Verdict {
        if self.control.mode() != Mode::Full {
            let sandbox = self.sandbox.clone();
            tokio::spawn(async move {
                tokio::time::sleep(DELAY).await;
                sandbox.warm();
            });
        }
        Verdict::Pass
    }

    /// A model that has answered sooner than that may ask for a command just as soon.
    async fn before_tool(&self, _call: &ToolCall) -> Verdict {
        if self.control.mode() != Mode::Full {
            self.sandbox.warm();
        }
        Verdict::Pass
    }
}
