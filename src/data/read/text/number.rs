//! Numbers as spreadsheets show them: with a decimal comma, in thousands, as money or per cent.

/// What sets thousands apart and never marks decimals.
const SPACERS: [char; 4] = ['\u{a0}', '\u{202f}', '\'', '’'];
const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];

/// What the point and the comma do in a table's [doubtful](doubtful_mark) numbers.
#[derive(Clone, Copy)]
pub struct Marks([Role; 2]);

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Decimals,
    Thousands,
    Unknown,
}

/// Whether a number shows that its table has decimal points, and whether decimal commas.
pub fn shows(number: &str) -> [bool; 2] {
    let mark = decimal_mark(number).filter(|_| doubtful_mark(number).is_none());
    [mark == Some('.') || number.contains(['$', '£']), mark == Some(',')]
}

/// What several show between them.
pub fn any(shown: impl Iterator<Item = [bool; 2]>) -> [bool; 2] {
    shown.fold([false; 2], |[points, commas], [point, comma]| [points | point, commas | comma])
}

impl Marks {
    /// Those of a table that has this separator and decimal mark or else [`shows`] these. A guess of
    /// thousands needs two signs, since a stray cell would multiply a whole table.
    pub fn new(separator: u8, decimal: Option<char>, [points, commas]: [bool; 2]) -> Self {
        use Role::{Decimals, Thousands, Unknown};
        Self(match (decimal, points, commas, separator) {
            (Some('.'), ..) | (None, true, false, b',') => [Decimals, Thousands],
            (Some(_), ..) => [Thousands, Decimals],
            (_, true, true, _) => [Decimals, Decimals],
            (_, false, true, _) | (_, false, false, b';') => [Unknown, Decimals],
            _ => [Decimals, Unknown],
        })
    }

    /// What a cell that was [parsed](parse) as `number` means here, unless that cannot be told.
    #[inline]
    pub fn settle(self, cell: &[u8], number: f64) -> Option<f64> {
        let is_open = |&(mark, role): &(u8, Role)| {
            role != Role::Decimals && cell.len() >= "1,000".len() && cell.contains(&mark)
        };
        let Some((mark, role)) = b".,".iter().copied().zip(self.0).find(is_open) else {
            return Some(number);
        };
        let text = String::from_utf8_lossy(cell).replace('"', "");
        match (doubtful_mark(&text), role) {
            (None, _) => Some(number),
            (_, Role::Thousands) => parse(&text.replace(char::from(mark), "")),
            _ => None,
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
    let text = text.trim_suffix('%').trim_matches(is_symbol);
    match text.strip_prefix(['-', '−']) {
        Some(rest) => ("-", rest.trim_start_matches(is_symbol)),
        None => ("", text.trim_prefix('+')),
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
