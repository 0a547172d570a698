//! Prices, costs and token counts, written short. The form uses these, and a host may too.

/// A count of tokens, such as `950`, `12.3k`, `128k` or `1M`.
pub fn tokens(count: u64) -> String {
    let (scaled, unit) = match count {
        0..1_000 => return count.to_string(),
        1_000..999_500 => (count as f64 / 1e3, "k"),
        _ => (count as f64 / 1e6, "M"),
    };
    let digits = format!("{scaled:.*}", usize::from(scaled < 100.0));
    format!("{}{unit}", digits.trim_end_matches(".0"))
}

/// A price per million tokens, without the currency sign.
pub fn rate(usd: f64) -> String {
    let decimals = if usd > 0.0 && usd < 0.1 { 3 } else { 2 };
    format!("{usd:.decimals$}")
}

/// An amount of money. A small one keeps enough digits not to read as nothing.
pub fn dollars(usd: f64) -> String {
    match usd {
        _ if usd <= 0.0 || usd >= 0.1 => format!("${usd:.2}"),
        _ if usd >= 0.000_05 => format!("${usd:.4}"),
        _ => "<$0.0001".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_stay_short_and_never_round_to_nothing() {
        assert_eq!([950, 12_340, 128_000, 1_048_576].map(tokens), ["950", "12.3k", "128k", "1M"]);
        assert_eq!([0.035, 15.0].map(rate), ["0.035", "15.00"]);
        assert_eq!(
            [0.0, 0.000_01, 0.0042, 1.5].map(dollars),
            ["$0.00", "<$0.0001", "$0.0042", "$1.50"]
        );
    }
}
