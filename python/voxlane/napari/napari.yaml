name: voxlane
display_name: Voxlane
categories: [IO, Image Processing, Segmentation, Measurement]
contributions:
  commands:
    - id: voxlane.get_reader
      title: Open an image with Voxlane
      python_name: voxlane.napari._reader:get_reader
    - id: voxlane.local
      title: Window statistics
      python_name: voxlane.napari._local:LocalPanel
    - id: voxlane.objects
      title: Objects
      python_name: voxlane.napari._objects:ObjectsPanel
    - id: voxlane.regions
      title: Table of regions
      python_name: voxlane.napari._regions:RegionsPanel
  readers:
    - command: voxlane.get_reader
      accepts_directories: true
      filename_patterns: [
        "*.nii", "*.hdr", "*.img", "*.nrrd", "*.nhdr", "*.mha", "*.mhd", "*.dcm", "*.dicom", "*.ima",
        "*.tif", "*.tiff", "*.btf", "*.tf8", "*.lsm", "*.stk", "*.svs",
        "*.zarr", "*.ozx", "*.zip", "*.h5", "*.hdf5", "*.hdf", "*.he5", "*.nc", "*.nc4", "*.ims",
        "*.mrc", "*.mrcs", "*.map", "*.ccp4", "*.rec", "*.st", "*.dv", "*.fits", "*.fit", "*.fts", "*.fz",
        "*.npy", "*.npz", "*.png", "*.jpg", "*.jpeg", "*.pgm", "*.ppm", "*.pnm",
        "*.mp4", "*.mov", "*.avi", "*.mkv", "*.webm", "*.txt", "*.csv", "*.tsv", "*.asc", "*.gz",
      ]
  widgets:
    - command: voxlane.local
      display_name: Window statistics
      tabify: true
    - command: voxlane.objects
      display_name: Objects
      tabify: true
    - command: voxlane.regions
      display_name: Table of regions
      tabify: true
