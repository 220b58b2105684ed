from PIL import Image, ImageOps

# White, with a black top left corner. A second frame or page has it at the right.
left = Image.new("RGB", (64, 32), "white")
left.paste("black", (0, 0, 16, 16))
both = {"save_all": True, "append_images": [ImageOps.mirror(left)]}

left.convert("P").save("../fixtures/corner.bmp")
left.save("../fixtures/corner.webp")
left.save("../fixtures/corner.gif", loop=0, **both)
left.save("../fixtures/corner.tiff", compression="tiff_lzw", **both)
