//! Prints figures as a Markdown table, with Trench's ratios to the best other agent.

use anyhow::Result;

use crate::agents::Agent;

/// A heading, and the unit of the figures below it.
pub type Column = (&'static str, &'static str);

/// An agent's figures, one for each column, or why it has none.
pub type Row<'a> = (&'a Agent, Result<Vec<f64>>);

/// Prints the table, with ratios in its first `compared` columns. Returns whether every agent has
/// its figures.
pub fn print(title: &str, columns: &[Column], compared: usize, rows: &[Row]) -> bool {
    let line = |name: &str, cells: Vec<String>| println!("| {name} | {} |", cells.join(" | "));
    println!("\n### {title}\n");
    line("", columns.iter().map(|(heading, _)| heading.to_string()).collect());
    println!("|---|{}", "---:|".repeat(columns.len()));

    let measured = || rows.iter().filter_map(|(agent, row)| Some((*agent, row.as_ref().ok()?)));
    for (agent, row) in measured() {
        let cell = |(value, (_, unit)): (&f64, &Column)| format!("{} {unit}", rounded(*value));
        line(&agent.name, row.iter().zip(columns).map(cell).collect());
    }
    let best = |column: usize| {
        let peers = measured().filter(|(agent, _)| !agent.is_trench());
        peers.map(|(_, row)| row[column]).reduce(f64::min).filter(|_| column < compared)
    };
    for (agent, row) in measured().filter(|(agent, _)| agent.is_trench() && best(0).is_some()) {
        let ratio = |(column, value): (usize, &f64)| {
            best(column).map_or(String::new(), |best| format!("**{:.2}**", value / best))
        };
        line(&format!("{} ÷ best other", agent.name), row.iter().enumerate().map(ratio).collect());
    }
    for (agent, row) in rows {
        if let Err(error) = row {
            println!("\n{} failed: {error:#}", agent.name);
        }
    }
    measured().count() == rows.len()
}

/// About three significant digits.
fn rounded(value: f64) -> String {
    let decimals = match value.abs() {
        _ if value.fract() == 0.0 => 0,
        ..10.0 => 2,
        10.0..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}
