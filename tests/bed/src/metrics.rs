//! Reads Prometheus text.

/// The sum of the series called `name` whose labels contain `label`.
pub fn sum_of_series(text: &str, name: &str, label: &str) -> f64 {
    let value = |line: &str| {
        let (labels, value) = line.strip_prefix(name)?.rsplit_once(' ')?;
        let is_wanted = (labels.is_empty() || labels.starts_with('{')) && labels.contains(label);
        value.parse::<f64>().ok().filter(|_| is_wanted)
    };
    text.lines().filter_map(value).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_series_of_that_very_name_and_label_count() {
        let text = "# HELP held 9\nheld 2\nheld_total 5\nwatches{health=\"live\"} 3\nwatches{health=\"broken\"} 1e1\n";
        for (name, label, expected) in
            [("held", "", 2.0), ("watches", "", 13.0), ("watches", "live", 3.0), ("watch", "", 0.0)]
        {
            assert_eq!(sum_of_series(text, name, label), expected, "{name} {label}");
        }
    }
}
