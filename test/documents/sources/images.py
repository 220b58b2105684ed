from PIL import Image, ImageOps

# White, with a black top left corner. A second frame or page has it at the right.
left = Image.new("RGB", (64, 32), "white")
left.paste("black", (0, 0, 16, 16))
both = {"save_all": True, "append_images": [ImageOps.mirror(left)]}

left.convert("P").save("../fixtures/corner.bmp")
left.save("../fixtures/corner.webp")
left.save("../fixtures/corner.gif", loop=0, **both)
bits = [page.convert("1") for page in (left, ImageOps.mirror(left))]
bits[0].save("../fixtures/group4.tiff", compression="group4", save_all=True, append_images=bits[1:], strip_size=64)
bits[0].save("../fixtures/group3.tiff", compression="group3", dpi=(204, 98))
left.save("../fixtures/corner.tiff", compression="tiff_lzw", **both)
