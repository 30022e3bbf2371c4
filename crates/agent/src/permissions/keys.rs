//! Keys that the agent must not show, though neither its environment nor the project holds them.

use crate::Agent;

impl Agent {
    /// Masks each `(name, key)` from now on, wherever it turns up.
    pub fn mask_keys(&self, keys: Vec<(String, String)>) {
        self.route.secrets.add_keys(keys);
    }
}
