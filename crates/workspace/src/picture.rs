//! Images, made fit for a model as they come in.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, Rgb, RgbImage};

use crate::FileError;

/// Vendors scale anything longer down to about this, so more pixels are only more bytes.
const MAX_SIDE: u32 = 1568;
/// Every request carries each image again.
const MAX_BYTES: usize = 512 << 10;
/// The most that decoded pixels may take: 100 megapixels of colour.
const MAX_DECODED: u64 = 400 << 20;

/// An image that every vendor takes.
#[derive(Clone, Debug)]
pub struct FittedImage {
    /// Such as `image/png`.
    pub media_type: &'static str,
    /// The encoded image.
    pub bytes: Vec<u8>,
    /// Its width and height.
    pub size: (u32, u32),
    /// The width and height that it came with.
    pub original_size: (u32, u32),
}

/// Whether a file that starts with `bytes` is a PNG, JPEG, GIF or WebP image.
pub fn is_image(bytes: &[u8]) -> bool {
    // A text can start with `GIF89a` or `RIFF`; it has no NUL.
    image::guess_format(bytes).is_ok_and(|format| format.reading_enabled()) && bytes.contains(&0)
}

/// Makes an image upright, at most 1568 pixels on a side and at most 512 KB.
///
/// One that already is keeps its bytes, but is still decoded: a vendor refuses each later request
/// of a conversation that holds a broken image.
pub fn fit_image(bytes: &[u8]) -> Result<FittedImage, FileError> {
    let format = image::guess_format(bytes)?;
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED);
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    let original_size = (image.width(), image.height());
    let fitted = |format: ImageFormat, bytes, image: &DynamicImage| {
        let size = (image.width(), image.height());
        Ok(FittedImage { media_type: format.to_mime_type(), bytes, size, original_size })
    };

    let mut side = image.width().max(image.height());
    let is_common = matches!(format, ImageFormat::Png | ImageFormat::Jpeg);
    let is_upright = orientation == Orientation::NoTransforms;
    if is_common && is_upright && side <= MAX_SIDE && bytes.len() <= MAX_BYTES {
        return fitted(format, bytes.to_vec(), &image);
    }
    if side > MAX_SIDE {
        (image, side) = (image.thumbnail(MAX_SIDE, MAX_SIDE), MAX_SIDE);
    }
    // Screenshots and drawings stay sharp without loss, if that fits.
    if format != ImageFormat::Jpeg {
        let mut png = Vec::new();
        image.write_to(Cursor::new(&mut png), ImageFormat::Png)?;
        if png.len() <= MAX_BYTES {
            return fitted(ImageFormat::Png, png, &image);
        }
    }
    loop {
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, 80).encode_image(&on_white(&image))?;
        if jpeg.len() <= MAX_BYTES {
            return fitted(ImageFormat::Jpeg, jpeg, &image);
        }
        side = side * 3 / 4;
        image = image.thumbnail(side, side);
    }
}

/// JPEG has no transparency, and dark text on a dropped background would vanish.
fn on_white(image: &DynamicImage) -> RgbImage {
    let pixels = image.to_rgba8();
    RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [red, green, blue, alpha] = pixels[(x, y)].0.map(u32::from);
        Rgb([red, green, blue].map(|colour| (colour * alpha / 255 + 255 - alpha) as u8))
    })
}
