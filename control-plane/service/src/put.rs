//! The answer to a call that sets something by its name.

pub struct Put<T> {
    pub value: T,
    /// Whether there was one of that name before.
    pub was_replaced: bool,
}
