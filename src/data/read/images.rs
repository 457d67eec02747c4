//! PNG images, a row to each, labelled by their file names.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use png::{BitDepth, Transformations};
use walkdir::WalkDir;

use super::source::{Head, Row, Source, Visitor};
use crate::error::{DATA_LIMIT, Error, Result, check_size, check_width};
use crate::file;
use crate::text::counted;

pub struct Images {
    folder: PathBuf,
    files: Vec<PathBuf>,
    other_files: usize,
    shape: [usize; 2],
}

impl Images {
    /// The images in a folder and those below it, in the order of their names.
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let (mut files, mut other_files) = (Vec::new(), 0);
        let walk = WalkDir::new(folder).follow_links(true).min_depth(1).sort_by_file_name();
        for entry in walk
            .into_iter()
            .filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        {
            match entry.map_err(|error| Error::read(folder)(error.into()))? {
                entry if entry.file_type().is_dir() => {}
                entry if file::extension(entry.path()) == "png" => files.push(entry.into_path()),
                _ => other_files += 1,
            }
        }
        Ok(Self { other_files, ..Self::new(folder, files)? })
    }

    pub fn new(source: &Path, files: Vec<PathBuf>) -> Result<Self> {
        let first =
            files.first().ok_or_else(|| Error::format(source, "the folder has no PNG images"))?;
        let (_, shape) = open(first)?;
        check_size(
            &format!("{}: data", source.display()),
            &[files.len(), shape[0], shape[1]],
            DATA_LIMIT,
        )?;
        check_width(first, shape[0] * shape[1])?;
        let folder = if source == first { source.parent().unwrap_or(source) } else { source };
        Ok(Self { folder: folder.into(), files, other_files: 0, shape })
    }

    /// An image's lightness, from 0 to 255, on a white background.
    fn pixels(&self, path: &Path) -> Result<Vec<f32>> {
        let (mut reader, [height, width]) = open(path)?;
        if [height, width] != self.shape {
            let ([first_height, first_width], first) = (self.shape, self.files[0].display());
            return Err(Error::format(
                path,
                format!("it is {height} × {width}, but {first} is {first_height} × {first_width}"),
            ));
        }
        let mut bytes = vec![0; reader.output_buffer_size().unwrap_or(0)];
        let frame = reader.next_frame(&mut bytes).map_err(damaged(path))?;
        let bytes = &bytes[..frame.buffer_size()];
        let samples: Vec<f32> = match frame.bit_depth {
            BitDepth::Sixteen => bytes
                .as_chunks()
                .0
                .iter()
                .map(|&pair| f32::from(u16::from_be_bytes(pair)) / 257.0)
                .collect(),
            _ => bytes.iter().map(|&byte| byte.into()).collect(),
        };
        if samples.len() != height * width * frame.color_type.samples() {
            return Err(Error::format(path, "its first frame does not fill the image"));
        }
        // Rec. 601, in a form that leaves a grey exactly as it is.
        let luma = |red: f32, green: f32, blue: f32| {
            green + 0.299 * (red - green) + 0.114 * (blue - green)
        };
        let on_white = |grey: f32, alpha: f32| grey + (255.0 - grey) * (1.0 - alpha / 255.0);
        let lightness = |pixel: &[f32]| match *pixel {
            [grey, alpha] => on_white(grey, alpha),
            [red, green, blue] => luma(red, green, blue),
            [red, green, blue, alpha] => on_white(luma(red, green, blue), alpha),
            _ => pixel[0],
        };
        Ok(samples.chunks(frame.color_type.samples()).map(lightness).collect())
    }
}

fn damaged(path: &Path) -> impl Fn(png::DecodingError) -> Error {
    move |error| Error::format(path, format!("not a whole PNG image ({error})"))
}

fn open(path: &Path) -> Result<(png::Reader<BufReader<File>>, [usize; 2])> {
    let mut decoder =
        png::Decoder::new(BufReader::new(File::open(path).map_err(Error::read(path))?));
    decoder.set_transformations(Transformations::EXPAND);
    let reader = decoder.read_info().map_err(damaged(path))?;
    let shape = [reader.info().height, reader.info().width].map(|side| side as usize);
    Ok((reader, shape))
}

impl Source for Images {
    fn head(&self) -> Head {
        let (width, rows) = (self.shape[0] * self.shape[1], Some(self.files.len()));
        Head { width, image_shape: Some(self.shape), is_grey: true, rows, ..Head::default() }
    }

    fn visit(&self, columns: &[usize], visitor: &mut Visitor) -> Result<Vec<String>> {
        for path in &self.files {
            let (pixels, name) =
                (self.pixels(path)?, path.strip_prefix(&self.folder).unwrap_or(path));
            let values = &mut Vec::from_iter(columns.iter().map(|&column| pixels[column]));
            visitor(Row { labels: vec![name.to_string_lossy().into()], ..Row::new(values) })?;
        }
        Ok(Vec::from_iter((self.other_files > 0).then(|| counted(self.other_files, "other file"))))
    }
}
