<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-bilinear-studio-project">
    <comment>Bilinear Studio project</comment>
    <sub-class-of type="application/zip"/>
    <icon name="bilinear-studio"/>
    <glob pattern="*.bstudio"/>
  </mime-type>
</mime-info>
