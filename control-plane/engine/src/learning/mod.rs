//! How lessons are found and trusted, how a role's work is scored, and when a change to its playbook is kept.

mod confidence;
mod effect;
mod gate;
mod golden;
mod scores;
mod share;
mod terms;

pub use self::confidence::TrackRecord;
pub use self::effect::{Effect, EffectClass};
pub use self::gate::{Evidence, Preferences, Ruling};
pub use self::golden::{Command, FrozenTask, Surroundings};
pub use self::scores::{Appraisal, BlindSpot, ModelValue, Performance, Score, blind_spots, model_values};
pub use self::share::{Interval, Share};
pub use self::terms::{Posting, Terms, relevance};
