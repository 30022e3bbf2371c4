use std::io::Cursor;

use image::{ImageFormat, Rgba, RgbaImage};
use trench_workspace::{Contents, Excerpt, FileError, Text, Window, fit_image, is_image};

use crate::{Scratch, utf16le};

fn read(bytes: impl AsRef<[u8]>, first: usize, lines: usize) -> Result<Excerpt, FileError> {
    let window = Window { first, lines, bytes: 4000 };
    match Contents::open(&Scratch::new().write("a", bytes))? {
        Contents::Loaded(bytes) => Text::new(&bytes)?.excerpt(window),
        Contents::Large(file) => file.excerpt(window, &|| false),
        Contents::Image(_) => panic!("taken for an image"),
    }
}

#[test]
fn a_range_is_the_same_in_any_encoding_and_size() {
    for total in [200, 30_000] {
        let text: String = (1..=total).map(|n| format!("café {n:070}\n")).collect();
        let latin = encoding_rs::WINDOWS_1252.encode(&text).0.into_owned();
        let others =
            [text.replace('\n', "\r\n"), text.replace('\n', "\r"), format!("\u{FEFF}{text}")];
        for bytes in others.map(String::into_bytes).into_iter().chain([latin, utf16le(&text)]) {
            let excerpt = read(&bytes, 150, 2).unwrap();
            assert_eq!(excerpt.text, format!("café {:070}\ncafé {:070}\n", 150, 151));
            assert_eq!((excerpt.lines, excerpt.more), (150..152, true));
            assert!(read(&bytes, 1, 1).unwrap().text.starts_with("café"));
        }
        assert!(!read(&text, total, 5).unwrap().more);
        assert_eq!(read(&text, total + 9, 5).unwrap().lines, total + 1..total + 1);
    }
}

#[test]
fn a_range_ends_at_a_line_when_the_bytes_run_out() {
    let excerpt = read("123456789\n".repeat(1000), 1, usize::MAX).unwrap();
    assert_eq!((excerpt.text.len(), excerpt.lines, excerpt.more), (4000, 1..401, true));
    assert_eq!(read("a\nb", 2, 9).unwrap().text, "b");
    assert_eq!(read("a\nb", 9, 9).unwrap().lines, 3..3);
}

#[test]
fn a_huge_line_is_cut_and_the_next_follows() {
    let excerpt = read("x".repeat(30 << 20) + "\nnext\n", 1, 9).unwrap();
    assert!(excerpt.clipped && excerpt.text.len() < 1100);
    assert!(excerpt.text.ends_with("x… [cut: this line has 30 MB]\nnext\n"), "{}", excerpt.text);
}

#[test]
fn what_is_no_text_file_is_named() {
    let scratch = Scratch::new();
    scratch.sh("mkfifo fifo");
    let answer = |path: &std::path::Path| Contents::open(path).unwrap_err().to_string();
    assert!(answer(&scratch.path("fifo")).contains("FIFO"));
    assert!(answer("/dev/zero".as_ref()).contains("device"));
    assert!(answer(&scratch.root).contains("folder"));
    assert_eq!(
        read(vec![0; 3 << 20], 1, 1).unwrap_err().to_string(),
        "is a binary file (3 MB), not text"
    );
    assert!(matches!(read(b"\x7FELF\0", 1, 1), Err(FileError::Binary(5))));
}

fn encoded(image: &RgbaImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    image.write_to(&mut Cursor::new(&mut bytes), format).unwrap();
    bytes
}

#[test]
fn a_small_image_keeps_its_bytes_and_a_broken_one_is_refused() {
    let png = encoded(&RgbaImage::new(8, 4), ImageFormat::Png);
    assert_eq!(fit_image(&png).unwrap().bytes, png);
    assert!(fit_image(&png[..png.len() - 30]).is_err());
    assert!(is_image(&png) && !is_image(b"GIF89a is a format"));
    for format in [ImageFormat::Gif, ImageFormat::WebP] {
        assert_eq!(
            fit_image(&encoded(&RgbaImage::new(8, 4), format)).unwrap().media_type,
            "image/png"
        );
    }
}

#[test]
fn a_large_image_is_shrunk_in_pixels_and_in_bytes() {
    let wide = fit_image(&encoded(&RgbaImage::new(3136, 20), ImageFormat::Png)).unwrap();
    assert_eq!((wide.original_size, wide.size), ((3136, 20), (1568, 10)));
    let mut random = fastrand::Rng::with_seed(1);
    let noise = RgbaImage::from_fn(380, 380, |_, _| Rgba(random.u32(..).to_le_bytes()));
    let noisy = fit_image(&encoded(&noise, ImageFormat::Png)).unwrap();
    assert!(noisy.media_type == "image/jpeg" && noisy.bytes.len() <= 512 << 10);
}
