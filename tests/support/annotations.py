"""Writers of one small dataset in each annotation format.

Every writer labels the same two 40x30 images, without writing them: "plot ü" has one weed at `WEED_BOX`, and "bare"
has no objects. The files contain what real exports do: byte-order marks, CRLF line endings and stale paths.
"""

from tests.support.files import write_text

IMAGE_STEMS = ("plot ü", "bare")
WEED_BOX = [4, 6, 24, 18]
WEED_POLYGON = [4, 6, 24, 6, 24, 18, 4, 18]


def write_yolo_labels(root, line="1 0.35 0.4 0.5 0.4"):
    write_text(root / "classes.txt", "\ufeffcrop\r\nweed\r\n")
    write_text(root / "labels/plot ü.txt", f"\ufeff{line}\r\n\r\n")
    write_text(root / "labels/bare.txt", "")


def write_yolo_polygon_labels(root):
    """Write a polygon, with the class names in data.yaml."""
    write_yolo_labels(root, "1 0.1 0.2 0.6 0.2 0.6 0.6 0.1 0.6")
    (root / "classes.txt").unlink()
    write_text(root / "data.yaml", "path: /missing\ntrain: ../missing\nnames:\n  0: crop\n  1: weed\n")


def write_coco_labels(root, segmentation=None):
    """Write images 0 and 1, with categories 3 (crop), 7 (weed) and the unused supercategory 0."""
    images = [
        {"id": image_id, "file_name": f"C:\\missing\\{stem}.JPG", "width": 40, "height": 30}
        for image_id, stem in enumerate(IMAGE_STEMS)
    ]
    weed = {"id": 0, "image_id": 0, "category_id": 7, "bbox": [4, 6, 20, 12], "segmentation": segmentation}
    categories = [
        {"id": 0, "name": "plants"},
        {"id": 3, "name": "crop"},
        {"id": 7, "name": "weed", "supercategory": "plants"},
    ]
    content = {"images": images, "annotations": [weed], "categories": categories}
    write_text(root / "annotations/all.json", content, "utf-8-sig")


def write_voc_labels(root):
    header = "<filename>missing.jpg</filename><size><width>0</width><height>0</height></size>"
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*WEED_BOX)
    weed = f"<object><name>weed</name><bndbox>{box}</bndbox></object>"
    write_text(root / "Annotations/plot ü.xml", f"<annotation>{header}{weed}</annotation>", "utf-8-sig")
    write_text(root / "Annotations/bare.xml", f"<annotation>{header}</annotation>")


def write_labelme_labels(root, shape_type="rectangle", points=((24, 18), (4, 6))):
    """Write the file name in Unicode form NFD, as macOS does."""
    shape = {"label": "weed", "shape_type": shape_type, "points": points}
    write_text(root / "images/plot u\u0308.json", {"shapes": [shape], "imagePath": "..\\missing.jpg"})
    write_text(root / "images/bare.json", {"shapes": []})
