//! `baton price`.

use baton_proto::v1::{self, ListPricesRequest, RemovePriceRequest, SetPriceRequest};
use serde::Serialize;

use crate::client::Client;
use crate::context::Context;
use crate::print;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List what a million tokens cost, for each model
    List,
    /// Set a model's price for later requests, in dollars for a million tokens
    Set(Set),
    /// Remove a price that was set
    Remove {
        /// The model
        model: String,
    },
}

#[derive(clap::Args)]
pub struct Set {
    /// The model, as `baton usage --by model` names it
    model: String,
    /// For input
    #[arg(long, value_name = "USD")]
    input: f64,
    /// For output
    #[arg(long, value_name = "USD")]
    output: f64,
    /// For input that is read from the cache [default: as --input]
    #[arg(long, value_name = "USD")]
    cache_read: Option<f64>,
    /// For input that is written to the cache [default: as --input]
    #[arg(long, value_name = "USD")]
    cache_write: Option<f64>,
    /// The same, for an hour [default: as --cache-write]
    #[arg(long, value_name = "USD")]
    cache_write_long: Option<f64>,
}

#[derive(Serialize)]
struct Price {
    model: String,
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
    cache_write_long: f64,
    built_in: bool,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    match command {
        Command::List => list(context, &client).await?,
        Command::Set(set) => {
            let done = format!("`{}` has this price from now on.", set.model);
            client.spend().set_price(SetPriceRequest { price: Some(set.into()) }).await?;
            note!("{done}");
        }
        Command::Remove { model } => {
            client.spend().remove_price(RemovePriceRequest { model: model.clone() }).await?;
            note!("Removed the price that was set for `{model}`.");
        }
    }
    Ok(())
}

async fn list(context: &Context, client: &Client) -> anyhow::Result<()> {
    let prices = all_pages!(client.spend(), list_prices, ListPricesRequest::default(), prices);
    let prices: Vec<_> = prices.into_iter().map(Price::from).collect();
    let row = |price: Price| {
        let [input, output, read, write, long] =
            [price.input, price.output, price.cache_read, price.cache_write, price.cache_write_long]
                .map(|usd| format!("${usd}"));
        let source = if price.built_in { "built in" } else { "set" };
        [print::one_line(&price.model), input, output, read, write, long, source.to_owned()]
    };
    let header = ["MODEL", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "FOR AN HOUR", "SOURCE"];
    print::list(context.json, prices, "No model has a price.", header, row)
}

impl From<Set> for v1::Price {
    fn from(Set { model, input, output, cache_read, cache_write, cache_write_long }: Set) -> Self {
        let (cache_read, cache_write) = (cache_read.unwrap_or(input), cache_write.unwrap_or(input));
        let cache_write_long = cache_write_long.unwrap_or(cache_write);
        Self { model, input, output, cache_read, cache_write, cache_write_long, built_in: false }
    }
}

impl From<v1::Price> for Price {
    fn from(
        v1::Price { model, input, output, cache_read, cache_write, cache_write_long, built_in }: v1::Price,
    ) -> Self {
        Self { model, input, output, cache_read, cache_write, cache_write_long, built_in }
    }
}
