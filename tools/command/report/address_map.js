// Blocks as rectangles: across by time or call, and up by address, with the stretches of addresses
// that no block ever touches closed up.
class AddressMap {
  constructor(blocks, addresses, axis) {
    this.bytes = blocks.bytes;
    this.addresses = addresses;
    this.left = axis === "call" ? blocks.born : blocks.born_seconds;
    this.right = axis === "call" ? blocks.died : blocks.died_seconds;
    this.bottom = new Float64Array(addresses.length);

    const order = Uint32Array.from(addresses.keys()).sort((a, b) => addresses[a] - addresses[b]);
    const widestGap = 2 ** 21;
    let skipped = order.length > 0 ? addresses[order[0]] : 0;
    let end = skipped;
    for (const block of order) {
      if (addresses[block] - end > widestGap) skipped += addresses[block] - end;
      this.bottom[block] = addresses[block] - skipped;
      end = Math.max(end, addresses[block] + this.bytes[block]);
    }
    this.height = Math.max(end - skipped, 1);
  }

  // Calls visit(block, x, y, width, height) in pixels, for each block in the graph's view.
  eachInView(graph, visit) {
    const area = graph.getArea();
    const [firstX, lastX] = graph.xAxisRange();
    const [firstY, lastY] = graph.yAxisRange();
    const scaleX = area.w / (lastX - firstX);
    const scaleY = area.h / (lastY - firstY);
    for (let block = 0; block < this.bottom.length && this.left[block] <= lastX; ++block) {
      const top = this.bottom[block] + this.bytes[block];
      if (this.right[block] < firstX || top < firstY || this.bottom[block] > lastY) continue;
      const left = Math.max(this.left[block], firstX);
      const shownTop = Math.min(top, lastY);
      visit(
          block, area.x + (left - firstX) * scaleX, area.y + (lastY - shownTop) * scaleY,
          Math.max((Math.min(this.right[block], lastX) - left) * scaleX, 0.7),
          Math.max((shownTop - Math.max(this.bottom[block], firstY)) * scaleY, 0.3));
    }
  }

  draw(context, graph, colourOf) {
    context.strokeStyle = "#ffffffb0";
    context.lineWidth = 0.7;
    this.eachInView(graph, (block, x, y, width, height) => {
      context.fillStyle = colourOf(block);
      context.fillRect(x, y, width, height);
      if (width > 4 && height > 3) context.strokeRect(x, y, width, height);
    });
  }

  // The block under a pixel, or else the nearest within two pixels, or undefined.
  blockAt(graph, pixelX, pixelY) {
    let found;
    let nearest = 2;
    this.eachInView(graph, (block, x, y, width, height) => {
      const distance = Math.max(x - pixelX, pixelX - x - width, y - pixelY, pixelY - y - height, 0);
      if (distance <= nearest) [found, nearest] = [block, distance];
    });
    return found;
  }
}
