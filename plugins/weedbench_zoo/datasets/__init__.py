"""Built-in datasets."""

from functools import partial

from weedbench import Component

_declare_dataset = partial(Component, "dataset")

COMPONENTS = [
    _declare_dataset(
        "demo",
        f"{__name__}.demo:build",
        "Small SYNTHETIC field images, generated on demand, with masks and boxes",
        "MIT",
        default=True,
    ),
    _declare_dataset(
        "cwfid",
        f"{__name__}.cwfid:build",
        "60 carrot field images with masks and plant boxes; downloaded on first use",
        "non-commercial research only, with citation",
        "Haug and Ostermann, A Crop/Weed Field Image Dataset for the Evaluation of Computer Vision Based Precision "
        "Agriculture Tasks, ECCV 2014 Workshops, doi:10.1007/978-3-319-16220-1_8",
        "https://github.com/cwfid/dataset",
    ),
    _declare_dataset(
        "folder",
        f"{__name__}.directory:build",
        "A directory, archive or TOML file: masks, YOLO, COCO, VOC, LabelMe, CVAT, image classes, blurred/sharp pairs",
        revision=2,
        reads_paths=True,
    ),
    _declare_dataset(
        "bonirob",
        f"{__name__}.bonirob:build",
        "Sugar Beets 2016, captured by a field robot; reads both label releases",
        "CC BY-SA 4.0",
        "Chebrolu et al., International Journal of Robotics Research 36(10), 2017",
        "https://www.ipb.uni-bonn.de/data/sugarbeets2016/",
        revision=2,
    ),
    _declare_dataset(
        "rice",
        f"{__name__}.rice:build",
        "224 tiles of rice seedlings and weeds",
        "CC BY 4.0",
        "Ma et al., PLOS ONE, 2019",
        "https://figshare.com/articles/dataset/rice_seedlings_and_weeds/7488830",
    ),
    _declare_dataset(
        "deblurweedseg",
        f"{__name__}.deblurweedseg:build",
        "1,300 pairs of UAV sorghum patches: sharp, and with real motion blur",
        "not known; see its download page",
        "Genze et al., Improved weed segmentation in UAV imagery of sorghum fields with a combined deblurring "
        "segmentation model, Plant Methods, 2023",
        "https://data.mendeley.com/datasets/k4gvsjv4t3/1",
    ),
    _declare_dataset(
        "soybean",
        f"{__name__}.soybean:build",
        "UAV image segments of soybean, grass and broadleaf weeds, in class directories",
        "CC BY-NC 3.0",
        "dos Santos Ferreira et al., 2017",
        "https://data.mendeley.com/datasets/3fmjm7ncc6/2",
    ),
    _declare_dataset(
        "uav-sorghum",
        f"{__name__}.uav_sorghum:build",
        "UAV images of sorghum with real motion blur; downloaded on first use",
        "MIT",
        "Genze et al., Computers and Electronics in Agriculture 202, 2022, doi:10.1016/j.compag.2022.107388",
        "https://github.com/grimmlab/UAVWeedSegmentation",
        revision=2,
    ),
    _declare_dataset(
        "peanut",
        f"{__name__}.peanut:build",
        "400 peanut field images with masks; downloaded on first use",
        "CC BY-SA 4.0",
        "Tran and Phan, Dense Multi-Scale Convolutional Network for Plant Segmentation, IEEE Access 11, 2023",
        "https://github.com/ptdkhoa/Peanut-dataset",
        revision=2,
    ),
    _declare_dataset(
        "phenobench",
        f"{__name__}.phenobench:build",
        "PhenoBench's crop and weed masks",
        "CC BY-SA 4.0, as its users report",
        "Weyler et al., PhenoBench, IEEE TPAMI 46(12), 2024",
        "https://www.phenobench.org/dataset.html",
        revision=2,
    ),
    _declare_dataset(
        "weednet",
        f"{__name__}.weednet:build",
        "155 UAV images of sugar beet in near-infrared, red and NDVI, with masks; downloaded on first use",
        "GPL-3.0",
        "Sa et al., weedNet, IEEE Robotics and Automation Letters 3(1), 2018, doi:10.1109/LRA.2017.2774979",
        "https://github.com/inkyusa/weedNet",
    ),
    _declare_dataset(
        "weedsgalore",
        f"{__name__}.weedsgalore:build",
        "UAV images of maize in up to five bands, with all weed species merged into one class",
        "CC BY 4.0",
        "Celikkan et al., WeedsGalore, 2024",
        "https://doidata.gfz.de/weedsgalore_e_celikkan_2024/",
        revision=2,
    ),
    _declare_dataset(
        "wranet-prepared",
        f"{__name__}.wranet_prepared:build",
        "The WRA-Net authors' blurred versions of CWFID, BoniRob or rice",
        "not stated; that of the original dataset applies",
        "WRA-Net, Plant Phenomics 2023, doi:10.34133/plantphenomics.0031",
        "the link at https://github.com/chaeyeongyun/WRA-Net",
    ),
]
