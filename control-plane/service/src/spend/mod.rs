//! What model requests cost, and the budgets that bound them.

mod budgets;
mod ledgers;
mod meter;
mod prices;

pub use self::budgets::BudgetView;
pub(crate) use self::meter::payment_for;
pub use self::prices::PriceView;
pub(crate) use self::prices::Prices;
