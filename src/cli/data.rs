use std::path::PathBuf;

use rbm::{Format, Loaded, Reading, Units};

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
    /// Write the rows to this file, ending in .png, .npy or .csv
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
        let Loaded { data, summary, .. } =
            self.reading.read(self.source.or(self.data).unwrap_or_default())?;
        if let Some(path) = self.out {
            let count = self
                .count
                .map(|count| count as usize)
                .or((format == Some(Format::Png)).then_some(PICTURED));
            let thinned = count.map(|count| data.thinned(count));
            let rows = thinned.as_ref().unwrap_or(&data);
            rows.save(&path, Units::Binary)?;
            tell(format_args!("Wrote {} of its rows to {}", rows.rows(), path.display()));
        }
        let frequencies = data.frequencies();
        let always = |share: f64| frequencies.iter().filter(|&&on| on == share).count();
        print(summary)?;
        print_table(
            [
                (
                    "rows",
                    format!("{}, of which {} are distinct", data.rows(), data.distinct_rows()),
                ),
                (
                    "columns",
                    format!(
                        "{}, of which {} are always off and {} always on",
                        data.columns(),
                        always(0.0),
                        always(1.0)
                    ),
                ),
                (
                    "share on",
                    format!("{:.4}", frequencies.iter().sum::<f64>() / frequencies.len() as f64),
                ),
            ]
            .into_iter()
            .chain(data.schema().some_names().map(|names| ("names", names))),
        )
    }
}
