//! Letting the model quote lines whose secrets it saw only as masks.

use std::borrow::Cow;
use std::collections::HashMap;

use trench_workspace::Text;
use trench_workspace::secrets::Origin;

use super::{Files, Target};

impl Files {
    /// `text` with each line that is a masked line of `target` put back as it really is, so that a
    /// `.env` can be changed around its secrets. Any other mask stays, and the write is refused.
    pub fn unmask<'t>(&self, target: &Target, text: &'t str) -> Cow<'t, str> {
        let has_mask = self.secrets.check_write(b"", text.as_bytes()).is_err();
        let Some(Ok(file)) = target.old.as_deref().filter(|_| has_mask).map(Text::new) else {
            return text.into();
        };
        let shown = self.secrets.mask(file.view(), Origin::File(&target.path));
        let mut real_lines = HashMap::new();
        for (shown, real) in shown.lines().zip(file.view().lines()) {
            // A line that stands for two different ones is left alone.
            let known = real_lines.entry(shown).or_insert(real);
            *known = if *known == real { real } else { shown };
        }
        let restore = |line: &'t str| {
            let (shown, ending) = line.split_at(line.trim_end_matches(['\r', '\n']).len());
            [real_lines.get(shown).copied().unwrap_or(shown), ending]
        };
        text.split_inclusive('\n').flat_map(restore).collect::<String>().into()
    }
}
