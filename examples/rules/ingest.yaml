# Brings what make_files.py made into the catalog, in place of `tidemill upload`.
name: field
source: {adapter: folder, path: files, settle: PT0S}
