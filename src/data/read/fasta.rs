//! Aligned sequences in FASTA, and in its variants A2M and A3M.

use super::input::Input;
use super::lines::Lines;
use super::source::{Head, Row, Source, Visitor};
use crate::error::{Result, check_width};
use crate::memory;
use crate::text::counted;
use crate::unit::Categories;

/// The lines among which the first name must come.
const PREAMBLE: usize = 20;
/// Records in which HH-suite keeps structure, not sequence.
const ANNOTATIONS: [&str; 4] = ["ss_dssp", "sa_dssp", "ss_pred", "ss_conf"];

#[derive(Clone, Copy, PartialEq)]
pub struct Alphabet {
    pub name: &'static str,
    /// The gap is a state like any other.
    pub letters: &'static str,
}

const PROTEIN: Alphabet = Alphabet { name: "protein", letters: "-ACDEFGHIKLMNPQRSTVWY" };
const DNA: Alphabet = Alphabet { name: "DNA", letters: "-ACGT" };
const RNA: Alphabet = Alphabet { name: "RNA", letters: "-ACGU" };

struct Sequence {
    name: String,
    line: usize,
    residues: Vec<u8>,
}

pub struct Alignment {
    sequences: Vec<Sequence>,
    alphabet: Alphabet,
    set_aside: Vec<String>,
}

fn is_residue(byte: &u8) -> bool {
    byte.is_ascii_alphabetic() || b"-.~*?".contains(byte)
}

/// In A2M and A3M, what belongs to no column.
fn is_insertion(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || *byte == b'.'
}

impl Alignment {
    /// Whether the text starts with a name and then residues.
    pub fn is_in(input: &Input) -> Result<bool> {
        let (mut lines, mut is_named) = (Lines::new(input)?, false);
        while (is_named || lines.number < PREAMBLE) && lines.advance()? {
            match lines.line.trim_ascii() {
                [] | [b';' | b'#', ..] => {}
                [b'>', ..] if !is_named => is_named = true,
                line if is_named => {
                    return Ok(line.iter().all(|byte| is_residue(byte) || *byte == b' '));
                }
                _ => {}
            }
        }
        Ok(false)
    }

    /// Reads the sequences, for a model with these states if there is one.
    pub fn new(input: &Input, model: Option<&Categories>) -> Result<Self> {
        let mut sequences = read(input)?;
        let count = sequences.len();
        sequences
            .retain(|sequence| !ANNOTATIONS.iter().any(|name| sequence.name.starts_with(name)));
        if sequences.is_empty() {
            return Err(input.refuse("it has no sequences"));
        }
        let annotations =
            (count > sequences.len()).then(|| counted(count - sequences.len(), "annotation"));
        let insertions = align(&mut sequences, model.map(|states| states.labels().len()))
            .map_err(|problem| input.refuse(problem))?;
        check_width(&input.path, sequences[0].residues.len())?;
        let of_model = |alphabet: &Alphabet| {
            model.is_some_and(|states| states.labels()[0].concat() == alphabet.letters)
        };
        let alphabet = [PROTEIN, DNA, RNA]
            .into_iter()
            .find(of_model)
            .unwrap_or_else(|| guess_alphabet(&sequences));
        let insertions = (insertions > 0).then(|| counted(insertions, "inserted residue"));
        Ok(Self {
            sequences,
            alphabet,
            set_aside: insertions.into_iter().chain(annotations).collect(),
        })
    }
}

fn read(input: &Input) -> Result<Vec<Sequence>> {
    let (mut lines, mut sequences, mut size) = (Lines::new(input)?, Vec::new(), 0);
    while lines.advance()? {
        match (lines.line.trim_ascii(), sequences.last_mut()) {
            ([b'>', name @ ..], _) => {
                let name = input.text(name, lines.number)?.trim().into();
                sequences.push(Sequence { name, line: lines.number, residues: Vec::new() });
            }
            ([b';' | b'#', ..], _) | (_, None) => {}
            (line, Some(Sequence { residues, .. })) => {
                if let Some(stray) =
                    line.iter().find(|byte| !is_residue(byte) && !byte.is_ascii_whitespace())
                {
                    let (line, stray) = (lines.number, stray.escape_ascii());
                    return Err(input.refuse(format!(
                        "line {line} has \"{stray}\", which is neither a residue nor a gap"
                    )));
                }
                residues.extend(line.iter().filter(|byte| is_residue(byte)));
            }
        }
        // Each time the text read has doubled, there must be room for as much again.
        let grown = size + lines.line.len() + 1;
        if (grown ^ size) > size {
            memory::check(&input.path.display().to_string(), 2 * grown as u128)?;
        }
        size = grown;
    }
    for sequence in &mut sequences {
        sequence.residues.pop_if(|last| *last == b'*');
    }
    Ok(sequences)
}

/// Leaves each sequence with a residue for each column, and counts the insertions that it drops.
///
/// Lower case marks insertions if the sequences line up without it. Otherwise it is only a style.
fn align(sequences: &mut [Sequence], wanted: Option<usize>) -> Result<usize, String> {
    let matched =
        |sequence: &Sequence| sequence.residues.iter().filter(|byte| !is_insertion(byte)).count();
    let (width, full_width) = (matched(&sequences[0]), sequences[0].residues.len());
    let odd_one = sequences.iter().find(|sequence| sequence.residues.len() != full_width);
    let has_insertions =
        sequences.iter().any(|sequence| sequence.residues.iter().any(u8::is_ascii_uppercase))
            && sequences.iter().all(|sequence| matched(sequence) == width)
            && width > 0
            && (odd_one.is_some() || wanted != Some(full_width));
    if !has_insertions {
        return odd_one.map_or(Ok(0), |odd| {
            let (name, line, length) = (&odd.name, odd.line, odd.residues.len());
            Err(format!("the sequences are not aligned: {name:?} on line {line} has {length} sites, and the first has {full_width}"))
        });
    }
    let mut dropped = 0;
    for Sequence { residues, .. } in sequences {
        dropped += residues.iter().filter(|byte| byte.is_ascii_lowercase()).count();
        residues.retain(|byte| !is_insertion(byte));
    }
    Ok(dropped)
}

/// Nucleotides if nine letters in ten are those or N, and otherwise protein.
fn guess_alphabet(sequences: &[Sequence]) -> Alphabet {
    let mut counts = [0usize; 256];
    for residue in sequences.iter().flat_map(|sequence| &sequence.residues) {
        counts[usize::from(residue.to_ascii_uppercase())] += 1;
    }
    let count =
        |letters: &[u8]| letters.iter().map(|&letter| counts[usize::from(letter)]).sum::<usize>();
    match 10 * count(b"ACGTUN") >= 9 * count(&Vec::from_iter(b'A'..=b'Z')) {
        true if count(b"U") > count(b"T") => RNA,
        true => DNA,
        false => PROTEIN,
    }
}

impl Alphabet {
    /// The letter that a byte stands for, unless it is ambiguous.
    fn letter(self, byte: u8) -> Option<u8> {
        let letter = match byte.to_ascii_uppercase() {
            b'.' | b'~' => b'-',
            b'U' if self == DNA => b'T',
            b'T' if self == RNA => b'U',
            letter => letter,
        };
        self.letters.as_bytes().contains(&letter).then_some(letter)
    }
}

impl Source for Alignment {
    fn head(&self) -> Head {
        let (width, rows) = (self.sequences[0].residues.len(), Some(self.sequences.len()));
        Head { width, rows, is_categorical: true, alphabet: Some(self.alphabet), ..Head::default() }
    }

    fn visit(&self, columns: &[usize], visitor: &mut Visitor) -> Result<Vec<String>> {
        let codes: [f32; 256] = std::array::from_fn(|byte| {
            self.alphabet.letter(byte as u8).map_or(f32::NAN, f32::from)
        });
        for Sequence { name, line, residues } in &self.sequences {
            let values = &mut Vec::from_iter(
                columns.iter().map(|&column| codes[usize::from(residues[column])]),
            );
            visitor(Row { labels: vec![name.clone()], line: Some(*line), ..Row::new(values) })?;
        }
        Ok(self.set_aside.clone())
    }

    fn label(&self, value: f32) -> String {
        char::from(value as u8).into()
    }
}
