//! The events of the axio agent loop, and what they mean in AG-UI.
//!
//! An [`Event`] is a [`Source`](crate::Source), and so is a [`Line`](crate::Line) that holds its
//! envelope.

mod adapter;
mod envelope;
mod events;

pub(crate) use self::adapter::{Block, Cursor, describe_line};
pub use self::envelope::public_envelope;
pub use self::events::*;
