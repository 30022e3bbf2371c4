//! Medians, of one figure and of several.

/// The median of each figure over the runs.
pub fn medians<const N: usize>(runs: Vec<[f64; N]>) -> Vec<f64> {
    (0..N).map(|at| median(runs.iter().map(|run| run[at]))).collect()
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}
