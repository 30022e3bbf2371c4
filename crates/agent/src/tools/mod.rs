//! The built-in tools, one a file.

use crate::setup::Parts;
use crate::toolbox::Toolbox;

/// The tools in the order that the model sees them.
pub(crate) fn built_in(_parts: &mut Parts) -> Toolbox {
    Toolbox::default()
}
