//! Numbers as spreadsheets show them: with a decimal comma, in thousands, as money or per cent.

/// What sets thousands apart and never marks decimals.
const SPACERS: [char; 4] = ['\u{a0}', '\u{202f}', '\'', '’'];
const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];

/// How a table marks decimals, which decides the [doubtful](doubtful_mark) numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Decimals {
    Point,
    Comma,
    Both,
    Unknown,
}

impl Decimals {
    /// What some of a table's numbers show. Semicolons between cells are a sign of decimal commas.
    pub fn among(numbers: impl Iterator<Item = String>, separator: u8) -> Self {
        let clear = numbers.filter(|number| doubtful_mark(number).is_none());
        let marks = Vec::from_iter(clear.filter_map(|number| decimal_mark(&number)));
        match ['.', ','].map(|mark| marks.contains(&mark)) {
            [true, false] => Self::Point,
            [false, true] => Self::Comma,
            [false, false] if separator != b';' => Self::Unknown,
            _ => Self::Both,
        }
    }

    /// What a cell that was [parsed](parse) as `number` means here, unless that cannot be told.
    #[inline]
    pub fn settle(self, cell: &[u8], number: f64) -> Option<f64> {
        let other = if self == Self::Comma { b'.' } else { b',' };
        if self == Self::Both || cell.len() < "1,000".len() || !cell.contains(&other) {
            return Some(number);
        }
        let text = String::from_utf8_lossy(cell).replace('"', "");
        match (self, doubtful_mark(&text)) {
            (_, None) => Some(number),
            (Self::Unknown, _) => None,
            _ => parse(&text.replace(char::from(other), "")),
        }
    }
}

/// A number that is not in plain notation. A doubtful mark is taken for a decimal one.
pub fn parse(text: &str) -> Option<f64> {
    let (sign, digits) = unsigned(text);
    let point = decimal_mark(digits).and_then(|mark| digits.rsplit_once(mark));
    let (whole, fraction) = point.unwrap_or((digits, ""));
    let mut groups = whole.split(|mark| ".,".contains(mark) || SPACERS.contains(&mark));
    let first = groups.next()?;
    let is_grouped = is_leading_group(first) && groups.clone().all(is_group);
    let whole = (first == whole || is_grouped).then(|| String::from_iter(groups))?;
    let exponent = if text.ends_with('%') { "e-2" } else { "" };
    let point = if point.is_some() { "." } else { "" };
    let plain = format!("{sign}{first}{whole}{point}{fraction}{exponent}").replace('−', "-");
    plain.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Whether a number is money or per cent.
pub fn has_symbol(number: &str) -> bool {
    number.ends_with('%') || number.contains(CURRENCIES)
}

/// The sign, and what is left without it and any symbol of a unit.
fn unsigned(text: &str) -> (&str, &str) {
    let is_symbol = |mark: char| mark.is_whitespace() || CURRENCIES.contains(&mark);
    let text = text.strip_suffix('%').unwrap_or(text).trim_matches(is_symbol);
    match text.strip_prefix(['-', '−']) {
        Some(rest) => ("-", rest.trim_start_matches(is_symbol)),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    }
}

/// The last point or comma marks decimals, unless it recurs, and then the other would.
fn decimal_mark(number: &str) -> Option<char> {
    let last = number.chars().rfind(|&mark| mark == '.' || mark == ',')?;
    let other = if last == '.' { ',' } else { '.' };
    Some(if number.matches(last).count() == 1 { last } else { other })
}

/// The mark of a number such as 1,250, which could be one and a quarter or a thousand times that.
fn doubtful_mark(number: &str) -> Option<char> {
    let digits = unsigned(number).1;
    let (first, last) = digits.split_once(['.', ','])?;
    (is_leading_group(first) && is_group(last)).then(|| digits.as_bytes()[first.len()].into())
}

fn is_leading_group(digits: &str) -> bool {
    matches!(digits.as_bytes(), [b'1'..=b'9', rest @ ..] if rest.len() < 3 && rest.iter().all(u8::is_ascii_digit))
}

fn is_group(digits: &str) -> bool {
    digits.len() == 3 && digits.bytes().all(|digit| digit.is_ascii_digit())
}
