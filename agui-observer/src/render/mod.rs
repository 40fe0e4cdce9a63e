//! Shows a run to a person at a terminal.

mod page;
mod printable;
mod renderer;
mod summary;

pub use printable::Printable;
pub use renderer::Renderer;
