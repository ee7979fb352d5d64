name: napari-interp
display_name: napari-interp
visibility: public
categories: [Image Processing, Transformations, Visualization, IO, Dataset]
contributions:
  commands:
    - {id: napari-interp.read, title: Read a volume or a scene, python_name: "napari_interp._gui.hooks:get_reader"}
    - {id: napari-interp.write_image, title: Save an image with its geometry, python_name: "napari_interp._gui.writers:write_image"}
    - {id: napari-interp.write_labels, title: Save labels with their geometry, python_name: "napari_interp._gui.writers:write_labels"}
    - {id: napari-interp.write_folder, title: Save layers in a folder, python_name: "napari_interp._gui.writers:write_folder"}
    - {id: napari-interp.phantom, title: CT phantom, python_name: "napari_interp._gui.hooks:phantom"}
    - {id: napari-interp.ramp, title: Ramp, python_name: "napari_interp._gui.hooks:ramp"}
    - {id: napari-interp.checkerboard, title: Checkerboard, python_name: "napari_interp._gui.hooks:checkerboard"}
    - {id: napari-interp.real_ct, title: Real CT, python_name: "napari_interp._gui.hooks:real_ct"}
    - {id: napari-interp.open, title: Open, python_name: "napari_interp._gui.widgets.open:Open"}
    - {id: napari-interp.planes, title: Planes, python_name: "napari_interp._gui.widgets.planes:Planes"}
    - {id: napari-interp.measure, title: Measure, python_name: "napari_interp._gui.widgets.measure:Measure"}
    - {id: napari-interp.align, title: Align, python_name: "napari_interp._gui.widgets.align:Align"}
    - {id: napari-interp.warp, title: Warp, python_name: "napari_interp._gui.widgets.warp:Warp"}
    - {id: napari-interp.resize, title: Resize, python_name: "napari_interp._gui.widgets.operation:Resize"}
    - {id: napari-interp.filter, title: Filter, python_name: "napari_interp._gui.widgets.operation:Filter"}
    - {id: napari-interp.crop, title: Crop, python_name: "napari_interp._gui.widgets.operation:Crop"}
    - {id: napari-interp.recipe, title: Recipe, python_name: "napari_interp._gui.widgets.recipe:Recipe"}
    - {id: napari-interp.compare, title: Compare modes, python_name: "napari_interp._gui.widgets.compare:CompareModes"}
    - {id: napari-interp.probe, title: Probe, python_name: "napari_interp._gui.widgets.probe:Probe"}
    - {id: napari-interp.diagnose, title: Diagnose, python_name: "napari_interp._gui.widgets.diagnose:Diagnose"}
  readers:
    - command: napari-interp.read
      accepts_directories: true
      # The patterns after *dicomdir are for DICOM files with no extension, such as IM1 or a UID. napari lowers
      # the case of patterns and extensions, so the first matches neither .png nor .mp4. On Windows case is
      # ignored and the whole path is matched, so the others take names that have no dot near their end.
      filename_patterns:
        ["*.nii.gz", "*.nii", "*.nrrd", "*.nhdr", "*.mha", "*.mhd", "*.tif", "*.tiff", "*.zarr", "*.npy",
         "*.hdr", "*.img", "*.hdr.gz", "*.img.gz", "*.mgz", "*.mgh", "*.scene",
         "*.dcm", "*.dicom", "*.ima", "*dicomdir", "*[!a-z][!a-z]",
         "[!.][0-9]", "[!.][!.][0-9]", "[!.][!.][!.][0-9]", "*/[!.][0-9]", "*/[!.][!.][0-9]",
         "*[!.][!.][!.][!.][0-9]", "*[!.][!.][!.][!.][!.][!.][!.][!.]"]
  writers:
    # Plain .tif and .npy are left to napari's own writer.
    - command: napari-interp.write_image
      display_name: Image with its geometry
      layer_types: [image]
      filename_extensions: [.nii.gz, .nii, .nrrd, .nhdr, .mha, .mhd, .ome.tif, .ome.tiff, .ome.zarr]
    - command: napari-interp.write_labels
      display_name: Labels with their geometry
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii, .seg.nrrd, .nrrd, .nhdr, .mha, .mhd, .ome.tif, .ome.tiff, .ome.zarr]
    # napari proposes the writer that has extensions and takes the fewest types of layer. Its SVG writer takes
    # five, so each of these two takes four.
    - command: napari-interp.write_folder
      display_name: Folder with a file for each layer
      layer_types: ["image*", "labels*", "points*", "shapes*"]
      filename_extensions: [.nii.gz, .nii, .nrrd, .mha, .ome.tif]
    - command: napari-interp.write_folder
      display_name: Folder with a file for each layer
      layer_types: ["image+", "labels*", "points*", "vectors+"]
      filename_extensions: [.nii.gz, .nii, .nrrd, .mha, .ome.tif]
    # The 3-D pane adds surfaces. The SVG writer takes none, and so is no rival here.
    - command: napari-interp.write_folder
      display_name: Folder with a file for each layer
      layer_types: ["image*", "labels*", "points*", "shapes*", "vectors*", "surface+"]
      filename_extensions: [.nii.gz, .nii, .nrrd, .mha, .ome.tif]
  sample_data:
    - {command: napari-interp.phantom, key: phantom, display_name: CT phantom with labels}
    - {command: napari-interp.ramp, key: ramp, display_name: Ramp}
    - {command: napari-interp.checkerboard, key: checkerboard, display_name: Checkerboard}
    - {command: napari-interp.real_ct, key: real_ct, display_name: Real CT with its mask (download)}
  widgets:
    - {command: napari-interp.open, display_name: Open}
    - {command: napari-interp.planes, display_name: Planes}
    - {command: napari-interp.measure, display_name: Measure}
    - {command: napari-interp.align, display_name: Align}
    - {command: napari-interp.warp, display_name: Warp}
    - {command: napari-interp.resize, display_name: Resize}
    - {command: napari-interp.filter, display_name: Filter}
    - {command: napari-interp.crop, display_name: Crop}
    - {command: napari-interp.recipe, display_name: Recipe}
    - {command: napari-interp.compare, display_name: Compare modes}
    - {command: napari-interp.probe, display_name: Probe}
    - {command: napari-interp.diagnose, display_name: Diagnose}
  menus:
    napari/file/io_utilities: [{command: napari-interp.open}]
    napari/layers/data: [{command: napari-interp.open}, {command: napari-interp.recipe}]
    napari/layers/register: [{command: napari-interp.align}]
    napari/layers/transform: [{command: napari-interp.warp}, {command: napari-interp.resize}, {command: napari-interp.crop}]
    napari/layers/filter: [{command: napari-interp.filter}]
    napari/layers/visualize: [{command: napari-interp.planes}, {command: napari-interp.compare}]
    napari/layers/measure: [{command: napari-interp.measure}, {command: napari-interp.probe}, {command: napari-interp.diagnose}]
