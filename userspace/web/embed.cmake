# Writes STEM.cc, whose FUNCTION returns STEM.js and STEM.css.
foreach(type js css)
  file(READ ${STEM}.${type} ${type})
  file(SHA256 ${STEM}.${type} ${type}_sha256)
endforeach()
file(WRITE ${STEM}.cc "#include \"userspace/web/bundle.h\"
wideprof::WebBundle wideprof::${FUNCTION}() {
  return {{R\"embedded(${js})embedded\", \"${js_sha256}\"},
          {R\"embedded(${css})embedded\", \"${css_sha256}\"}};
}
")
