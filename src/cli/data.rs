use std::path::PathBuf;

use rbm::{Dataset, Format, Loaded, Reading, Units, check_spared};

use super::{DATA, Outcome, print, print_table, tell};

/// Rows in a picture, unless told otherwise.
const PICTURED: usize = 400;

/// Describe data as rbm reads it, and write it as a table or a picture
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("input").required(true))]
pub struct Data {
    #[arg(value_name = "DATA", help = DATA, group = "input")]
    source: Option<PathBuf>,
    /// The same, as other commands take it
    #[arg(long, value_name = "DATA", group = "input")]
    data: Option<PathBuf>,
    /// Read it for these units [default: binary, or what the data can only be]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    units: Option<Units>,
    /// Write the rows to this file, ending in .png, .npy, .csv or .fasta
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write only this many, evenly spaced [default: all, or 400 in a picture]
    #[arg(long, value_name = "N", requires = "out", value_parser = clap::value_parser!(u32).range(1..))]
    count: Option<u32>,
    #[command(flatten)]
    reading: Reading,
}

impl Data {
    pub fn run(self) -> Outcome {
        let format = self.out.as_ref().map(Format::of).transpose()?;
        let source = self.source.or(self.data).unwrap_or_default();
        self.out
            .iter()
            .try_for_each(|out| check_spared(out, self.reading.inputs().chain([&*source])))?;
        let Loaded { data, summary, .. } = match self.units {
            Some(units) => self.reading.read_as(source, units),
            None => self.reading.read(source),
        }?;
        if let Some(path) = self.out {
            let count = self
                .count
                .map(|count| count as usize)
                .or((format == Some(Format::Png)).then_some(PICTURED));
            let thinned = count.map(|count| data.thinned(count));
            let rows = thinned.as_ref().unwrap_or(&data);
            rows.save(&path, self.units.unwrap_or_default())?;
            tell(format_args!("Wrote {} of its rows to {}", rows.rows(), path.display()));
        }
        print(summary)?;
        let rows =
            ("rows", format!("{}, of which {} are distinct", data.rows(), data.distinct_rows()));
        let names = data.schema().some_names().map(|names| ("names", names));
        print_table([rows].into_iter().chain(columns(&data)).chain(names))
    }
}

/// What there is to say about the columns, for their kind of values.
fn columns(data: &Dataset) -> [(&'static str, String); 2] {
    let (count, means) = (data.columns(), data.frequencies());
    let always = |share: f64| means.iter().filter(|&&on| on == share).count();
    let mean = format!("{:.4}", means.iter().sum::<f64>() / means.len() as f64);
    match data.units() {
        Units::Categorical => [
            ("columns", format!("{count}, of which {} are constant", always(1.0))),
            ("states", format!("{} in all, of which {} never occur", means.len(), always(0.0))),
        ],
        Units::Gaussian => [("columns", count.to_string()), ("mean", mean)],
        _ => [
            (
                "columns",
                format!(
                    "{count}, of which {} are always off and {} always on",
                    always(0.0),
                    always(1.0)
                ),
            ),
            ("share on", mean),
        ],
    }
}
