//! The ledger as people read it: cost by model.

use serde::Serialize;
use shuvarie::{ModelSpending, SessionView};

use crate::display::{self, Table};

#[derive(Default, Serialize)]
pub struct Figures {
    pub requests: u64,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// Unknown if a model has no price.
    pub cost: Option<f64>,
    /// The part of the cost that is known.
    pub known_cost: f64,
    /// The requests that have no price, or were cut before they were counted.
    pub unpriced_requests: u64,
}

#[derive(Serialize)]
pub struct ModelCost {
    pub provider: Option<String>,
    pub model: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Serialize)]
pub struct Cost {
    #[serde(flatten)]
    pub total: Figures,
    pub models: Vec<ModelCost>,
}

impl Figures {
    fn add(&mut self, row: &ModelSpending) {
        self.requests += row.requests;
        self.unpriced_requests += row.unpriced;
        self.input_tokens = self.input_tokens.saturating_add(row.usage.input);
        self.cached_tokens = self.cached_tokens.saturating_add(row.usage.cached);
        self.output_tokens = self.output_tokens.saturating_add(row.usage.output);
        self.known_cost += row.usage.cost.unwrap_or(0.0);
        self.cost = (self.unpriced_requests < self.requests).then_some(self.known_cost);
    }

    fn row(&self, name: String) -> [String; 6] {
        let cost = match (self.cost, self.unpriced_requests) {
            (None, _) if self.known_cost == 0.0 => "unknown".to_owned(),
            (Some(cost), 0) => display::money(cost),
            (_, unpriced) => {
                format!("{} + unknown ({})", display::money(self.known_cost), display::count(unpriced, "request"))
            }
        };
        let [requests, input, cached, output] =
            [self.requests, self.input_tokens, self.cached_tokens, self.output_tokens].map(display::grouped);
        [name, requests, input, cached, output, cost]
    }
}

impl Cost {
    pub fn of(rows: &[ModelSpending]) -> Self {
        let (mut total, mut models) = (Figures::default(), Vec::<ModelCost>::new());
        for row in rows {
            total.add(row);
            let known = models.iter().position(|model| (&model.provider, &model.model) == (&row.provider, &row.model));
            let index = known.unwrap_or_else(|| {
                models.push(ModelCost {
                    provider: row.provider.clone(),
                    model: row.model.clone(),
                    figures: Figures::default(),
                });
                models.len() - 1
            });
            models[index].figures.add(row);
        }
        total.cost = models.iter().all(|model| model.figures.cost.is_some()).then_some(total.known_cost);
        Self { total, models }
    }
}

/// A table by model.
impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.models.is_empty() {
            return f.write_str("No requests.");
        }
        let mut table = Table::default();
        table.push(["model", "requests", "input", "cached", "output", "cost"]);
        for model in &self.models {
            table.push(model.figures.row(full_name(model.provider.as_deref(), model.model.as_deref())));
        }
        if self.models.len() > 1 {
            table.push(self.total.row("total".to_owned()));
        }
        write!(f, "{table}")
    }
}

/// What `session` has spent, and its workers. Each request is in one ledger only.
pub fn with_workers(session: &SessionView) -> shuvarie::Result<Vec<ModelSpending>> {
    let mut rows = session.spending()?;
    for worker in session.workers()? {
        rows.extend(session.store().view(worker.id)?.spending()?);
    }
    Ok(rows)
}

pub fn full_name(provider: Option<&str>, model: Option<&str>) -> String {
    let model = model.unwrap_or("unknown");
    display::clean_line(&provider.map_or_else(|| model.to_owned(), |provider| format!("{provider}/{model}")))
}
