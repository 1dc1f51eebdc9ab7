# The manual as a site. docs/tools/requirements.txt lists what builds it.
site_name: Voxlane
site_description: Exact statistics and filters for image stacks and volumes
use_directory_urls: false
watch: [python, README.md, CHANGELOG.md]
exclude_docs: |
  /tools/*
  !/tools/style.css
extra_css: [docs/tools/style.css]
hooks: [docs/tools/layout.py, docs/tools/lists.py, docs/tools/reference.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Dark colours}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Light colours}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - sane_lists
  - toc:
      permalink: true
      # The anchors of headings are those that git hosts give them.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [docs/tools/docstrings.py]
            docstring_options: {returns_multiple_items: false, returns_named_value: false, warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            line_length: 72
            members_order: source
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

# Paths count from the repository's root. The pages in api/ are made from the docstrings.
nav:
  - Home: README.md
  - Start:
      - Installing: docs/install.md
      - Getting started: docs/index.md
      - Gallery of examples: docs/gallery.md
      - The napari viewer: docs/napari.md
      - Coming from SciPy, OpenCV and AFNI: docs/ndimage.md
  - Jobs:
      - Filters and statistics:
          - Statistics in a window: docs/local.md
          - Gaussian filters: docs/gaussian.md
          - Statistics along axes: docs/reduce.md
          - Chains of jobs: docs/chains.md
      - Objects and regions:
          - Finding objects: docs/objects.md
          - Measuring regions: docs/regions.md
          - Texture: docs/texture.md
      - Video:
          - Pipelines on frames: docs/frames.md
          - Pipeline files: docs/pipeline-files.md
          - Your own C: docs/own-code.md
          - Particle tracking: docs/particles.md
          - Bead tracking: docs/beads.md
          - Live frames: docs/live.md
      - Geometry:
          - Registration: docs/registration.md
          - SIFT and matching: docs/sift.md
          - Remapping: docs/remap.md
  - Data:
      - Inputs and results:
          - Images: docs/images.md
          - Arrays: docs/arrays.md
          - Data larger than memory: docs/large-data.md
          - Dask and xarray: docs/dask.md
      - File formats:
          - Overview: docs/formats.md
          - TIFF: docs/formats-tiff.md
          - Zarr: docs/formats-zarr.md
          - HDF5 and NetCDF: docs/formats-hdf5.md
          - NIfTI, NRRD and MetaImage: docs/formats-scans.md
          - DICOM: docs/formats-dicom.md
          - MRC and FITS: docs/formats-mrc-fits.md
          - Pictures: docs/formats-pictures.md
          - Folders of frames: docs/formats-folders.md
          - Raw data and video: docs/formats-raw-video.md
          - Text and tables: docs/formats-text.md
  - Reference:
      - Command line: docs/cli.md
      - Devices and settings: docs/devices.md
      - Numerical contract: docs/contract.md
      - Performance: docs/performance.md
  - Python API:
      - Shared keywords: api/index.md
      - Images and files:
          - read: api/read.md
          - open: api/open.md
          - write: api/write.md
          - defer: api/defer.md
          - Image: api/classes/Image.md
          - LazyImage: api/classes/LazyImage.md
          - Deferred: api/classes/Deferred.md
      - Filters and statistics:
          - local: api/local.md
          - opening: api/opening.md
          - closing: api/closing.md
          - tophat: api/tophat.md
          - gaussian: api/gaussian.md
          - scale_space: api/scale_space.md
          - ScaleSpace: api/classes/ScaleSpace.md
          - reduce: api/reduce.md
          - ndimage: api/ndimage.md
      - Objects and regions:
          - threshold: api/threshold.md
          - label: api/label.md
          - distance: api/distance.md
          - peaks: api/peaks.md
          - watershed: api/watershed.md
          - regions: api/regions.md
      - Video:
          - Pipeline: api/classes/Pipeline.md
          - link: api/link.md
          - track_beads: api/track_beads.md
          - find_beads: api/find_beads.md
          - calibrate_beads: api/calibrate_beads.md
          - simulate_beads: api/simulate_beads.md
          - BeadCalibration: api/classes/BeadCalibration.md
      - Geometry:
          - resample: api/resample.md
          - estimate: api/estimate.md
          - Estimate: api/classes/Estimate.md
          - warp: api/warp.md
          - sift: api/sift.md
          - sift_describe: api/sift_describe.md
          - match: api/match.md
          - Features: api/classes/Features.md
          - Remap: api/classes/Remap.md
          - scatter: api/scatter.md
      - Devices:
          - devices: api/devices.md
          - DeviceInfo: api/classes/DeviceInfo.md
          - explain: api/explain.md
          - Explanation: api/classes/Explanation.md
  - Project:
      - Changelog: CHANGELOG.md
      - Contributing: CONTRIBUTING.md
      - Architecture: docs/architecture.md
