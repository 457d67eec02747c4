//! Files as people save them, against the data that they mean.

mod other_units;

use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;
use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::data::Coding;
use crate::testing::{cases, coins};
use crate::unit::Units;

const ROWS: [&str; 5] = ["0110", "1000", "1111", "0010", "0101"];

fn bits(rows: &[&str]) -> Dataset {
    Dataset::new(&Vec::from_iter(rows.concat().bytes().map(|byte| byte == b'1')), rows[0].len())
        .unwrap()
}

/// The rows with these words for off and on, each laid out by `line` from its number and its cells.
fn table([off, on]: [&str; 2], separator: &str, line: impl Fn(usize, String) -> String) -> String {
    let cells = |row: &str| {
        Vec::from_iter(row.bytes().map(|byte| if byte == b'1' { on } else { off })).join(separator)
    };
    ROWS.iter().enumerate().map(|(number, row)| line(number, cells(row))).collect()
}

fn plain(words: [&str; 2], separator: &str) -> String {
    table(words, separator, |_, cells| cells + "\n")
}

fn read_with(bytes: impl AsRef<[u8]>, reading: &Reading, like: Option<&Dataset>) -> Result<Loaded> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    let template = like.map(|like| Template {
        columns: like.columns(),
        units: like.units(),
        schema: like.schema(),
        owner: "the model",
    });
    reading.read_any(file.path(), like.map(Dataset::units), template, Role::Own)
}

fn read_as(bytes: impl AsRef<[u8]>, units: Units) -> Result<Loaded> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    Reading::default().read_as(file.path(), units)
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Loaded> {
    read_with(bytes, &Reading::default(), None)
}

fn options(keys: toml::Table) -> Reading {
    keys.try_into().unwrap()
}

#[track_caller]
fn assert_refused(outcome: Result<Loaded>, cause: &str) {
    let message = outcome.expect_err(cause).to_string();
    assert!(message.contains(cause), "{message}");
}

fn npy(kind: &str, is_fortran: bool, shape: &str, body: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': {kind}, 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), body]
        .concat()
}

fn idx(kind: u8, shape: &[u32], body: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let sides = shape.iter().flat_map(|side| side.to_be_bytes());
    [0, 0, kind, shape.len() as u8].into_iter().chain(sides).chain(body).collect()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        archive
            .start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn png(colour: png::ColorType, [height, width]: [u32; 2], samples: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(colour);
    encoder.write_header().unwrap().write_image_data(samples).unwrap();
    bytes
}

#[test]
fn a_table_is_the_same_data_however_it_was_saved() {
    let (digits, clean) = (["0", "1"], plain(["0", "1"], ","));
    let before = |text: &str| format!("{text}{clean}");
    let numbered = |first: usize, separator: &'static str| {
        table(digits, separator, move |row, cells| format!("{}{separator}{cells}\n", row + first))
    };
    let unnamed = [
        clean.trim_end().into(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\n\n \n"),
        clean.replace('\n', ",\n"),
        clean.replacen('\n', ",,\n", 2),
        clean.replace('\n', " # a note\n"),
        clean.replace('\n', "\n,,,\n# 0,1,\"0\n"),
        before("\u{feff}"),
        before("Spins\n"),
        before("Spins,,,\n,,,\n"),
        before("sep=,\n"),
        format!("Run 1 of the Ising model\n{}", plain(digits, " ")),
        plain(digits, ";"),
        plain(digits, "\t"),
        plain(digits, "|"),
        plain(digits, ", "),
        plain(digits, " \t "),
        plain(["-1", " 1"], " "),
        plain(["−1", "+1"], ","),
        plain(["0.0", "1.0"], ","),
        plain(["0.000e+00", "1.000e+00"], " "),
        plain(["0,0", "1,0"], ";"),
        plain(["-1,00", "1,00"], " "),
        plain(["\"0,0\"", "\"1,0\""], ","),
        plain(["\"0\"", "\"1\""], ", "),
        plain(["FALSE", "True"], ","),
        plain(["no", "Yes"], ";"),
        format!("Spins,,,,\n{}", table(digits, ",", |row, cells| format!("r{row},{cells}\n"))),
        numbered(0, ","),
        numbered(1, " "),
        table(digits, ",", |_, cells| format!(",{cells}\n")),
        table(digits, "\t", |row, cells| format!("cell {row}\t{cells}\n")),
    ];
    let named = [
        before("a,b,c,d\n"),
        before("a,b,c,d\n-,-,-,-\n"),
        before("Report,,,\n,2024,,\na,b,c,d\n"),
        before("\u{feff}\"a\",\"b\",\"c\",\"d\",\r\n"),
        before("Survey, wave 2\n\n# made today\n a , b , c , d\n"),
        format!(",a,b,c,d\n{}", numbered(0, ",")),
        format!(
            "\"\",a,b,c,d\n{}",
            table(digits, ",", |row, cells| format!("\"{}\",{cells}\n", row % 2))
        ),
        format!("\"a\" \"b\" \"c\" \"d\"\n{}", numbered(1, " ")),
        format!(
            "id,site,a,b,c,d\n{}",
            table(digits, ",", |row, cells| format!("{},\"x,\ny\",{cells}\n", 907 - row * row))
        ),
    ];
    let utf16 =
        Vec::from_iter(format!("\u{feff}{}", named[0]).encode_utf16().flat_map(u16::to_le_bytes));
    let files = unnamed.map(|text| (text.into_bytes(), None)).into_iter();
    let named = named.map(String::into_bytes).into_iter().chain([utf16, gzip(before("a,b,c,d\n"))]);
    let by_number = [
        (before("0,1,2,3\n"), "0, 1, 2, 3"),
        (format!(",0,1,2,3\n{}", numbered(0, ",")), "0, 1, 2, 3"),
        (before("10177,10235,10352,10505\n"), "10177, 10235, 10352, 10505"),
    ];
    for (file, names) in files
        .chain(named.map(|file| (file, Some("a, b, c, d"))))
        .chain(by_number.map(|(text, names)| (text.into(), Some(names))))
    {
        let shown = String::from_utf8_lossy(&file);
        let data = read(&file).unwrap_or_else(|error| panic!("{error} in\n{shown}")).data;
        assert!(data.bits() == bits(&ROWS).bits() && data.missing.is_none(), "{shown}");
        assert_eq!(data.schema.some_names().as_deref(), names, "{shown}");
    }
}

#[test]
fn the_summary_says_what_was_read_and_set_aside() {
    let text = format!(
        "Title\n# note\nid,a,b,c,d\n{}",
        table(["-1", "1"], ",", |row, cells| format!("r{row},{cells}\n"))
    );
    let loaded = read_with(text, &options(toml::toml! { skip_columns = ["b"] }), None).unwrap();
    let expected = "5 rows of 3 columns, coded -1/1; set aside column 1 (\"id\") as row labels, column 3 (\"b\"), 1 title line, 1 comment";
    assert!(loaded.summary.ends_with(expected), "{}", loaded.summary);
    assert_eq!(loaded.data.schema.coding, Some(Coding::PlusMinus));
}

#[test]
fn a_bad_table_is_refused_with_its_cause() {
    for (text, cause) in [
        ("", "empty"),
        ("\n# nothing\n", "empty"),
        ("e,f\n", "no rows"),
        ("0,1\n#DIV/0!,1\n1,1\n0,0\n", "holds \"#DIV/0!\""),
        ("0,1,1\n1,0,0\na,b,c\n1,1,1\n0,0,1\n0,1,0\n", "row 3, column 1 holds \"a\""),
        ("a,b\nred,green\n", "no numbers"),
        ("0,1,1\n0,1\n1,1,0\n", "ragged: line 2 has 2 cells, and others have 3"),
        ("0,1\n0,1,1\n1,1,0\n", "ragged: line 1 has 2 cells"),
        ("a,b,c\n0,1,1\n\n0,1,1,1\n1,1,0\n", "ragged: line 4 has 4 cells"),
        ("a,b,c\n0,1,1,0\n0,1,1,1\n", "has 3 names"),
        ("a,b\n0,1\n1,0.5\n", "row 2 (line 3), column 2 (\"b\") holds 0.5"),
        ("0,1,7\n1,0,1\n1,1,0\n", "row 1, column 3 holds 7"),
        ("0,255\n255,0\n0,0\n", "--threshold"),
        ("1,-1,1\n-1,0,-1\n", "row 2, column 2 holds 0"),
        ("0,1,1\nl,0,1\n0,0,1\n1,0,1\n0,0,0\n", "row 2, column 1 holds \"l\""),
        ("0,x,1\n1,0,1\n0,0,1\n", "row 1, column 2 holds \"x\""),
        ("0,1,cat\n1,0,dog\n", "--skip-columns"),
        ("0,1\n1,inf\n", "row 2, column 2 is infinite"),
        ("0,1\n1,\"0\n1,1\n", "line 2"),
        ("0\x001", "not a format"),
    ] {
        assert_refused(read(text), cause);
    }
    let whole = gzip(plain(["0", "1"], ",").repeat(500));
    assert_refused(read(&whole[..whole.len() - 1]), "truncated");
}

#[test]
fn options_choose_columns_and_say_what_other_values_mean() {
    let text = "label,x-1,y,z,w\n7,0.25,0.75,1,2\n3,0.5,0,0.625,0\n";
    let read = |keys| read_with(text, &options(keys), None);
    let data =
        read(toml::toml! { columns = ["Z", "x-1-3"] threshold = 0.5 weights = "w" }).unwrap().data;
    assert_eq!(
        (data.bits(), data.weights.clone()),
        (bits(&["101", "100"]).bits(), Some(vec![2.0, 0.0]))
    );
    let data = read(toml::toml! { skip_columns = ["1", "5-"] sample_values = true }).unwrap().data;
    assert_eq!(data.probabilities.unwrap(), [0.25, 0.75, 1.0, 0.5, 0.0, 0.625]);
    assert_refused(read(toml::toml! { columns = ["v"] }), "no column \"v\"");
    assert_refused(read(toml::toml! { threshold = 128.0 }), "all the same");
    assert_refused(read(toml::toml! { skip_columns = ["1-5"] }), "no column of values");
    assert_refused(read(toml::toml! { image_shape = [2, 2] }), "do not fit");
}

#[test]
fn a_table_that_marks_only_what_is_present_needs_a_value_for_the_rest() {
    let marks = |mark| {
        "site,a,b,c,d\n".to_owned()
            + &table(["", mark], ",", |row, cells| format!("r{row},{cells}\n"))
    };
    let blank = |value: &str| Reading { blank: Some(value.into()), ..Reading::default() };
    for mark in ["1", "x"] {
        assert_refused(read(marks(mark)), "--blank 0");
    }
    assert_eq!(read_with(marks("1"), &blank("0"), None).unwrap().data.bits(), bits(&ROWS).bits());
    assert_eq!(read_with(marks("x"), &blank("0"), None).unwrap().data.bits().count(), 4 * 5);
    for text in ["a,b\n1,\n,\n,1\n\n", "a\tb\n1\t\n\t\n\t1\n"] {
        let data = read_with(text, &blank("0"), None).unwrap().data;
        assert_eq!(data.bits(), bits(&["10", "00", "01"]).bits());
    }

    let model = read_with(marks("1"), &blank("0"), None).unwrap().data;
    let later = |reading| read_with(marks("1"), &reading, Some(&model)).unwrap();
    assert_eq!(later(Reading::default()).data, model);
    assert!(later(Reading::default()).summary.contains("empty cells as 0"));
    assert_eq!(later(blank("NA")).data.missing_cells(), 20 - bits(&ROWS).bits().count());
}

#[test]
fn text_in_another_encoding_is_refused_only_where_it_is_used() {
    let latin = |text: &str| Vec::from_iter(text.chars().map(|letter| letter as u8));
    for (text, line) in [
        ("größe,b\n1,0\n0,1\n", 1),
        ("name,a,b\nAnn,1,0\nZoë,0,1\n", 3),
        ("a,b\nou,x\noù,y\noû,x\nou,y\noù,x\noû,y\n", 3),
        (">a\nAC\n>é\nAG\n", 3),
    ] {
        assert!(read(text).is_ok(), "{text}");
        assert_refused(read(latin(text)), &format!("line {line} has"));
        assert_refused(read(latin(text)), "not UTF-8");
    }
    let skip = Reading { skip_columns: Some(vec!["3".into()]), ..Reading::default() };
    let text = latin("Enquête\n# été\na,b,résumé\n1,0,é\n0,1,è\n");
    assert_eq!(read_with(text, &skip, None).unwrap().data.bits(), bits(&["10", "01"]).bits());
}

#[test]
fn later_files_are_matched_by_name() {
    let model = bits(&ROWS).with_names(["a", "b", "c", "d"]).unwrap();
    let read = |text| read_with(text, &Reading::default(), Some(&model));
    assert_eq!(
        read("d,extra,B,a,c\n1,9,0,1,0\n0,8,1,1,1\n").unwrap().data.bits(),
        bits(&["1001", "1110"]).bits()
    );
    assert_refused(
        read("a,b,x,d\n1,0,1,0\n"),
        "no column \"c\", which the model has; it has \"x\" instead",
    );
    assert_refused(read("1,0,1\n"), "it has 3 columns, but the model has 4");
    let states = bits(&ROWS).with_names(["ID", "b", "c", "d"]).unwrap();
    for text in ["id,b,c,d\n1,0,0,1\n", "b,c,d,ID\n0,0,1,1\n"] {
        let found = read_with(text, &Reading::default(), Some(&states)).unwrap().data;
        assert_eq!((found.bits(), &found.labels), (bits(&["1001"]).bits(), &None));
    }
    // An empty edge is a missing column where the model needs it, and otherwise a margin.
    assert_eq!(read(",1,0,\n,0,NA,\n").unwrap().data.missing_cells(), 5);
    assert_eq!(read(",1,0,1,1,\n,0,0,1,1,\n").unwrap().data.missing_cells(), 0);
}

#[test]
fn a_stray_value_in_a_table_is_named_also_for_a_model_of_images() {
    let model = bits(&ROWS).with_image_shape([2, 2]).unwrap();
    let read = |reading| read_with("0,1,1,0\n1,0,7,0\n", &reading, Some(&model));
    assert_refused(read(Reading::default()), "row 2, column 3 holds 7");
    let as_grey = read(options(toml::toml! { image_shape = [2, 2] })).unwrap();
    assert_eq!(as_grey.data.bits(), bits(&["0000", "0010"]).bits());
}

#[test]
fn a_stray_value_does_not_move_the_threshold_of_images() {
    let read = |row: &str, last: &str| {
        let text = format!("{row}\n").repeat(200) + last;
        read_with(&text, &options(toml::toml! { image_shape = [2, 2] }), None)
    };
    for (row, last, cause) in [
        ("0,1,1,0", "1,0,255,0", "row 201, column 3 holds 255"),
        ("-1,1,1,-1", "1,-99,1,1", "row 201, column 2 holds -99"),
        ("0,255,255,0", "65535,0,0,0", "only 1 cell apart"),
    ] {
        assert_refused(read(row, last), cause);
    }
    for (row, last, on) in [("0,0,0,0", "0,255,90,0", 1), ("255,255,255,255", "0,200,90,255", 802)]
    {
        assert_eq!(read(row, last).unwrap().data.bits().count(), on);
    }
}

#[test]
fn what_a_masked_cell_held_changes_nothing() {
    let mut mask = tempfile::NamedTempFile::new().unwrap();
    mask.write_all(b"0,1,0\n").unwrap();
    let reading = Reading { mask: Some(mask.path().into()), ..Reading::default() };
    let [first, second] = ["0,1,1\n1,0,0\n", "0,99,1\n1,-1,0\n"]
        .map(|text| read_with(text, &reading, None).unwrap().data);
    assert_eq!(first, second);
    assert_eq!(first, read("0,,1\n1,nan,0\n").unwrap().data);
}

#[test]
fn arrays_of_every_type_and_order_are_the_same_data() {
    let expected = bits(&["011000", "100111"]);
    let values = Vec::from_iter(expected.iter().flatten().map(u8::from));
    let each = |bytes: &dyn Fn(u8) -> Vec<u8>| {
        Vec::from_iter(values.iter().flat_map(|&value| bytes(value)))
    };
    let fortran = [0, 1, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1];
    let images = npy("'|u1'", false, "2, 2, 3", &each(&|on| vec![100 + 55 * on]));
    for file in [
        npy("'|b1'", false, "2, 2, 3", &values),
        npy("'|b1'", true, "2, 2, 3", &fortran),
        gzip(npy("'|b1'", true, "2, 2, 3", &fortran)),
        npy(
            "'>i2'",
            false,
            "2, 2, 3, 1",
            &each(&|on| (2 * i16::from(on) - 1).to_be_bytes().into()),
        ),
        npy("'<u8'", false, "2, 1, 2, 3", &each(&|on| u64::from(on).to_le_bytes().into())),
        npy("'<f2'", false, "2, 2, 3", &each(&|on| half::f16::from(on).to_le_bytes().into())),
        npy(
            "'<f8'",
            false,
            "2, 2, 3",
            &each(&|on| (0.2 + 0.5 * f64::from(on)).to_le_bytes().into()),
        ),
        npz(&[("labels", npy("'|u1'", false, "2,", &[3, 4])), ("images", images)]),
        idx(0x08, &[2, 2, 3], [127, 128, 255, 0, 0, 9, 200, 0, 0, 255, 255, 255]),
        idx(0x09, &[2, 2, 3], each(&|on| vec![(2 * on).wrapping_sub(1)])),
        gzip(idx(0x0D, &[2, 2, 3], each(&|on| f32::from(on).to_be_bytes().into()))),
    ] {
        let data = read(file).unwrap().data;
        assert_eq!((data.image_shape(), data.bits()), (Some([2, 3]), expected.bits()));
    }
}

#[test]
fn a_bad_array_is_refused_with_its_cause() {
    let square = npy("'|u1'", false, "2, 2", &[0, 1, 1, 0]);
    for (file, cause) in [
        (idx(0x08, &[2, 2], [])[..9].to_vec(), "inside its header"),
        (idx(0x08, &[2, 2], [0; 3]), "needs 4 bytes, and there are 3"),
        (idx(0x08, &[2, 2], [0; 5]), "more than the 4 bytes"),
        (idx(0x08, &[4], [0; 4]), "labels"),
        (idx(0x08, &[0, 4], []), "no data"),
        (idx(0x08, &[u32::MAX; 9], []), "limit"),
        (npy("'<f8'", false, "1099511627776, 1099511627776", &[]), "limit"),
        (npy("'<f8'", false, "1000000, 1000", &[]), "truncated"),
        (npy("'|O'", false, "2, 2", &[]), "save it as bool"),
        (npy("[('a', '<f4')]", false, "2,", &[0; 8]), "records"),
        (npy("'|u1'", false, "2, 2", &[0, 1, 2, 0]), "row 2, column 1 holds 2"),
        (npz(&[("x", square.clone()), ("y", square.clone())]), "choose one of its arrays (x, y)"),
        (npz(&[("x", square)])[..60].to_vec(), "truncated or damaged"),
    ] {
        assert_refused(read(file), cause);
    }
}

#[test]
fn a_folder_of_images_is_read_in_order_of_name() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: Vec<u8>| fs::write(folder.path().join(name), bytes).unwrap();
    fs::create_dir(folder.path().join("more")).unwrap();
    write("b.PNG", png(png::ColorType::Rgb, [1, 2], &[250, 250, 0, 0, 0, 255]));
    write("a.png", png(png::ColorType::Grayscale, [1, 2], &[0, 128]));
    write("more/c.png", png(png::ColorType::GrayscaleAlpha, [1, 2], &[0, 0, 0, 255]));
    write("._a.png", vec![0]);
    write("notes.txt", vec![]);
    let loaded = Reading::default().read(folder.path()).unwrap();
    assert_eq!(loaded.data.bits(), bits(&["01", "10", "10"]).bits());
    assert!(loaded.summary.ends_with("set aside 1 other file"), "{}", loaded.summary);
    write("d.png", png(png::ColorType::Grayscale, [2, 1], &[0, 128]));
    assert_refused(Reading::default().read(folder.path()), "d.png: it is 2 × 1");
}

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn what_is_saved_is_read_back(rows in 1..40usize, columns in 2..150usize, seed: u64, is_table: bool, is_spin: bool) {
        let names = (0..columns).map(|column| format!("={column}, \"<b>\""));
        let data = Dataset::new(&coins(seed, rows * columns, 0.4), columns).unwrap().with_names(names).unwrap();
        let data = data.with_missing(&coins(!seed, rows * columns, 0.1)).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(if is_table { "rows.csv" } else { "rows.npy" });
        data.save(&path, if is_spin { Units::Spin } else { Units::Binary }).unwrap();
        let found = Dataset::load(&path).unwrap();
        prop_assert_eq!((found.bits(), &found.missing), (data.bits(), &data.missing));
        prop_assert_eq!(found.schema.names, data.schema.names.filter(|_| is_table));
    }
}

proptest! {
    #![proptest_config(cases(1500))]

    #[test]
    fn any_text_is_refused_or_read_whole(pieces in vec(0..22usize, 0..40), header: Option<bool>, like in 0..4usize, threshold in proptest::option::of(0.0..2.0)) {
        let words = ["0", "1", "0", "1", "-1", "2", "0.5", ",", ",", ",", ";", " ", "\t", "\n", "\n", "\n", "\r", "\"", "#", "a", "NA", "é"];
        let like = (like > 0).then(|| Dataset::new(&vec![true; like], like).unwrap());
        let reading = Reading { header, threshold, ..Reading::default() };
        if let Ok(Loaded { data, .. }) = read_with(String::from_iter(pieces.iter().map(|&piece| words[piece])), &reading, like.as_ref()) {
            prop_assert!(data.rows() > 0 && like.is_none_or(|like| like.columns() == data.columns()));
            prop_assert_eq!(data.thinned(3).cells().flatten().count(), data.rows().min(3) * data.columns());
        }
    }

    #[test]
    fn a_damaged_file_is_refused_or_read_whole(format in 0..6usize, changes in vec(any::<(usize, u8)>(), 1..4), cut: Option<usize>) {
        let array = npy("'<i2'", format == 1, "2, 2, 2", &[0, 0, 1, 0].repeat(4));
        let mut file = match format {
            0 | 1 => array,
            2 => npz(&[("x", array)]),
            3 => gzip(array),
            4 => idx(0x08, &[2, 2, 2], [0, 9, 1, 0, 5, 5, 0, 0]),
            _ => png(png::ColorType::Grayscale, [2, 2], &[0, 9, 1, 0]),
        };
        let length = file.len();
        changes.iter().for_each(|&(place, byte)| file[place % length] = byte);
        file.truncate(cut.map_or(length, |cut| cut % length));
        if let Ok(Loaded { data, .. }) = read(file) {
            prop_assert!(data.rows() > 0 && data.schema.check(data.columns()).is_ok());
        }
    }
}
