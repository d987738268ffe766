//! What model requests cost.

use std::collections::HashMap;

use baton_engine::Spend;

use crate::{Error, Result, Tokens};

/// US dollars per million tokens.
#[derive(Debug, Clone, Copy, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
    cache_write_long: f64,
}

pub struct Prices(HashMap<String, Price>);

impl Prices {
    pub fn built_in() -> Result<Self> {
        let unreadable = |error| Error::Internal(format!("the built-in prices cannot be read: {error}"));
        serde_json::from_str(baton_catalog::PRICES_JSON).map(Self).map_err(unreadable)
    }

    /// A subscription's tokens are counted, and cost no dollars.
    pub fn spend(&self, model: &str, tokens: Tokens, subscription: bool) -> Spend {
        let Tokens { input, output, cache_read, cache_write, cache_write_long } = tokens;
        let counts = [input, output, cache_read, cache_write, cache_write_long];
        let total = counts.into_iter().fold(0, u64::saturating_add);
        match self.0.get(without_date(model)) {
            _ if subscription => Spend { tokens: total, ..Spend::default() },
            None => Spend { tokens: total, unpriced_tokens: total, ..Spend::default() },
            Some(price) => {
                let rates = [price.input, price.output, price.cache_read, price.cache_write, price.cache_write_long];
                let micro_usd: f64 = counts.into_iter().zip(rates).map(|(count, rate)| count as f64 * rate).sum();
                Spend { nano_usd: (micro_usd * 1000.0).round() as u64, tokens: total, ..Spend::default() }
            }
        }
    }
}

/// Replies name some models with their release date, as in `claude-haiku-4-5-20251001`.
fn without_date(model: &str) -> &str {
    match model.rsplit_once('-') {
        Some((name, date)) if date.len() == 8 && date.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => model,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKENS: Tokens =
        Tokens { input: 1000, output: 100, cache_read: 10_000, cache_write: 0, cache_write_long: 500 };

    fn spend(model: &str, subscription: bool) -> Spend {
        Prices::built_in().unwrap().spend(model, TOKENS, subscription)
    }

    #[test]
    fn each_kind_of_token_has_its_own_rate() {
        let expected = Spend { nano_usd: 3_500_000, tokens: 11_600, unpriced_tokens: 0 };
        assert_eq!(spend("claude-haiku-4-5-20251001", false), expected);
    }

    #[test]
    fn an_unknown_model_is_unpriced_and_not_priced_like_its_neighbour() {
        let expected = Spend { nano_usd: 0, tokens: 11_600, unpriced_tokens: 11_600 };
        assert_eq!(spend("claude-opus-5-99", false), expected);
    }

    #[test]
    fn a_subscription_costs_no_dollars() {
        assert_eq!(spend("claude-haiku-4-5", true), Spend { nano_usd: 0, tokens: 11_600, unpriced_tokens: 0 });
    }
}
